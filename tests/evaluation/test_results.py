import json
import zipfile
from dataclasses import replace

import pandas as pd
import pytest

import icf_gym
from helpers import SMALL, InOrder, mean_of, ratings_of
from icf_gym import InputError, Results
from icf_gym.evaluation.specification import description_of
from icf_gym.results import tables
from icf_gym.results.plots import new_figure

SAME = SMALL | {"splits": 2, "repeats": 2}


@pytest.mark.slow
def test_saving_keeps_everything(results, tmp_path):
    results.save(tmp_path / "run")
    loaded = Results.load(tmp_path / "run")
    for table in ("summary", "steps", "timings", "diagnostics", "significance"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(results, table)())
    assert (loaded.setup, loaded.versions) == (results.setup, results.versions)


def test_saving_never_silently_replaces_something_else(results, tmp_path):
    results.save(tmp_path / "run")
    other = icf_gym.compare(["pop"], **SMALL)
    with pytest.raises(InputError, match="holds something else"):
        other.save(tmp_path / "run")
    other.save(tmp_path / "run", overwrite=True)
    assert Results.load(tmp_path / "run").agents == ["pop"]


def test_newer_and_damaged_files_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format": "icf-gym results", "format_version": 99}))
    (tmp_path / "cut").write_bytes((tmp_path / "newer").read_bytes()[:-9])
    for name, cause in {"newer": "Upgrade", "cut": "damaged", "absent": "no file"}.items():
        with pytest.raises(InputError, match=cause):
            Results.load(tmp_path / name)


def test_merging_equals_running_together(results):
    merged = icf_gym.compare(["random"], **SAME).merge(icf_gym.compare(["pop", "greedy"], **SAME))
    pd.testing.assert_frame_equal(merged.steps(), results.steps())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agents", "change", "cause"),
    [
        (["linucb"], {"horizon": 5}, "horizon"),
        (["linucb"], {"split_seed": 1}, "splits"),
        (["linucb"], {"hit_threshold": 3}, "data"),
        ({"greedy": "greedy:rank=2"}, {}, "called 'greedy', but with other settings"),
    ],
)
def test_different_settings_are_never_merged(agents, change, cause, results):
    with pytest.raises(InputError, match=cause):
        results.merge(icf_gym.compare(agents, **SAME | change))


def test_the_plot_draws_each_agents_means(results):
    ax = results.plot(ax=new_figure().subplots())
    assert {line.get_label(): line.get_ydata()[-1] for line in ax.lines} == {
        a: mean_of(results, a) for a in results.agents
    }
    assert len(ax.collections) == 3


def test_labels_stay_text(tmp_path):
    results = icf_gym.compare({"_<b>50% & $x^$|": "pop"}, **SMALL)
    assert "<b>" not in results._repr_html_()
    assert r"50\% \& \$x" in results.to_latex()
    assert r"\_&lt;b&gt;50% &amp; $x^$\|" in tables.markdown(results.table())
    ax = results.plot(ax=new_figure().subplots())
    ax.figure.savefig(tmp_path / "plot.png")
    assert len(ax.get_legend().get_texts()) == 1


@pytest.mark.slow
def test_printing_says_how_it_was_scored(results):
    for fact in (
        "hits@12",
        "oracle",
        "1 to 5",
        "a hit is 4 or more",
        "are eligible",
        "unrated item as a miss",
    ):
        assert fact in str(results)


def test_regret_is_the_oracles_lead(results):
    lead = mean_of(results, "oracle") - mean_of(results, "pop")
    assert mean_of(results, "pop", "regret") == pytest.approx(lead)
    assert results.significance("oracle", 12, "hits").set_index("agent").loc[
        "pop", "difference"
    ] == pytest.approx(-lead)
    ax = results.plot(baseline="oracle", ax=new_figure().subplots())
    assert ax.lines[1].get_ydata()[-1] == pytest.approx(-lead)


def test_diversity_and_gini_by_hand():
    items = pd.DataFrame({"item": [1, 2, 3], "genres": ["A", "A|B", "C"]})
    ratings = ratings_of([(user, item, item) for user in (1, 2) for item in (1, 2, 3)], items=items)
    results = icf_gym.compare([InOrder], dataset=ratings, users=[1], horizon=3)
    assert results.summary([2, 3], "diversity")["mean"].tolist() == pytest.approx(
        [1 - 0.5**0.5, 1 - 0.5**0.5 / 3]
    )
    assert results.diagnostics(1)["gini"][0] == pytest.approx(2 / 3) and results.diagnostics()["gini"][0] == 0


def test_a_users_own_metric_and_groups(results):
    def five_stars(played):
        return played.rating == 5

    steps = results.steps().query("agent == 'pop'")
    counts = (steps["rating"] == 5).groupby([steps["user"], steps["split"], steps["repeat"]]).sum()
    expected = counts.groupby(counts.index.get_level_values("user") % 2).mean().tolist()
    for by in (lambda user: user % 2, {str(user): user % 2 for user in range(200)}):
        table = results.summary(12, five_stars, by=by).query("agent == 'pop'")
        assert table[["group", "metric"]].to_numpy().tolist() == [[0, "five_stars"], [1, "five_stars"]]
        assert table["mean"].tolist() == pytest.approx(expected)
    assert "five\\_stars@12" in results.to_latex(five_stars)
    with pytest.raises(InputError, match="users x steps"):
        results.summary(12, lambda played: 1)
    with pytest.raises(InputError, match="none of the evaluated users"):
        results.summary(by={"nobody": 1})


@pytest.mark.slow
def test_joining_splits_equals_running_them_together(results):
    parts = [icf_gym.compare(results.agents, split_seed=seed, repeats=2, **SMALL) for seed in (1, 0, 1)]
    pd.testing.assert_frame_equal(Results.concat(parts).summary(), results.summary())


def test_other_seeds_become_repeats(tmp_path):
    parts = [icf_gym.compare(["random"], seed=seed, **SMALL) for seed in (5, 6, 7)]
    joined = Results.concat([Results.concat(parts[1:]), *parts[:2]])
    assert [mean_of(joined.with_runs([run]), "random") for run in joined.runs] == [
        mean_of(p, "random") for p in parts
    ]
    for _ in range(2):
        joined.save(tmp_path / "joined")
    for change, cause in {
        "horizon": "horizon",
        "test_users": "splits of the users",
        "split_seed": "no run on",
    }.items():
        with pytest.raises(InputError, match=cause):
            Results.concat([joined, icf_gym.compare(["pop"], **SMALL | {change: 5})])


def test_one_table_across_tasks(results):
    parts = {"plain": results, "ranked": icf_gym.compare(["linucb", "pop"], reward="ndcg", **SMALL)}
    table = Results.side_by_side(parts)
    assert list(table) == ["plain: hits@12", "ranked: ndcg@12"] and table.index[-1] == "oracle"
    assert table.loc["pop", "plain: hits@12"] == results.table().loc["pop", "hits@12"]
    assert table.loc["linucb", "plain: hits@12"] == "" and "toprule" in Results.side_by_side(
        parts, latex=True
    )


def test_close_agents_get_a_panel_of_paired_differences():
    results = icf_gym.compare(["random", "greedy", "linucb"], **SMALL)
    _, lower = results.plot().figure.axes
    gap = abs(mean_of(results, "greedy") - mean_of(results, "linucb"))
    assert len(lower.collections) == 1 and lower.lines[0].get_ydata()[-1] == pytest.approx(-gap)
    assert len(results.plot(agents=["random", "greedy"]).figure.axes) == 1


def test_splits_with_their_own_new_items_join():
    keywords = SMALL | {"agents": ["pop"], "new_items": 0.5}
    joined = Results.concat([icf_gym.compare(split_seed=seed, **keywords) for seed in (0, 1)])
    assert joined.summary().equals(icf_gym.compare(splits=2, **keywords).summary())


@pytest.mark.parametrize("split_seed", [0, 1])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"validation_users": 10}),
        ({"new_items": [1, 2]}, {"new_items": [3, 4]}),
        ({"new_items": [1, 2]}, {"new_items": 0.025}),
    ],
)
def test_parts_of_other_tasks_are_not_joined(first, second, split_seed):
    part = icf_gym.compare(["pop"], **SMALL, **first)
    assert Results.concat([part, icf_gym.compare(["pop"], split_seed=split_seed, **SMALL, **first)]).runs
    other = icf_gym.compare(["pop"], split_seed=split_seed, **SMALL, **second)
    for join in (part.merge, lambda other: Results.concat([part, other])):
        with pytest.raises(InputError, match="other settings"):
            join(other)


def nth_allowed(n):
    return lambda observation, info: info["action_mask"].nonzero()[0][n]


@pytest.mark.parametrize("other", [nth_allowed(1), lambda observation, info: info["action_mask"].argmax()])
def test_two_functions_of_one_name_are_not_joined(other):
    def part(function, seed):
        found = icf_gym.compare([function], seed=seed, **SMALL)
        description = description_of(icf_gym.Policy(function), seed)
        return found.with_runs([replace(found.runs[0], description=description)])

    assert len(Results.concat([part(nth_allowed(0), 0), part(nth_allowed(0), 1)]).runs) == 2
    with pytest.raises(InputError, match="code"):
        Results.concat([part(nth_allowed(0), 0), part(other, 1)])
