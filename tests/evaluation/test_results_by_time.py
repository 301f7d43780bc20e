import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import icf_gym
from helpers import ROOT, SMALL
from icf_gym import InputError, Results
from icf_gym.cli import app


def orders():
    """Each user arrives on a day of January 2024, and orders from then on."""
    rng = np.random.default_rng(0)
    users = rng.integers(60, size=900)
    days = pd.to_timedelta(rng.integers(users // 2, 31), "D")
    items = (40 * rng.random(900) ** 2).astype(int)
    return pd.DataFrame({"user": users, "item": items, "timestamp": pd.Timestamp("2024-01-01") + days})


ORDERS = orders()


def compared(agents=("pop", "random"), dataset=ORDERS, cut="2024-01-20", **keywords):
    return icf_gym.compare(agents, dataset=dataset, split="time", cut=cut, horizon=5, **keywords)


def test_new_and_returning_users_are_scored_apart_at_each_cut(tmp_path):
    cuts = ["2024-01-10", "2024-01-20"]
    Results.concat([compared(cut=cut) for cut in reversed(cuts)]).save(tmp_path / "both")
    results = Results.load(tmp_path / "both")
    hits = results.steps().query("agent == 'pop'").groupby(["split", "user"])["hit"].sum()
    arrivals = ORDERS.groupby("user")["timestamp"].min()
    is_returning = [arrivals[user] < pd.Timestamp(cuts[split]) for split, user in hits.index]
    expected = hits.groupby(np.array(is_returning)).mean()
    found = results.summary(5, "hits", by="returning").query("agent == 'pop'")
    assert found["group"].tolist() == ["new", "returning"]
    assert found["mean"].tolist() == pytest.approx(expected.tolist())
    for shown in (str(results), results._repr_html_()):
        assert "2 cuts from 2024-01-10 to 2024-01-20" in shown and "returning: hits@5" in shown
        assert f"{sum(is_returning)} are returning" in shown and f"{expected[True]:.2f}" in shown


def test_only_a_split_by_time_has_returning_users():
    with pytest.raises(InputError, match="split='time'"):
        icf_gym.compare(["pop"], **SMALL).summary(by="returning")


def test_popularity_is_that_of_the_past():
    past = ORDERS[ORDERS["timestamp"] < "2024-01-20"]
    counts = past.groupby("item")["user"].nunique().reindex(range(40), fill_value=0)
    expected = (counts + 1) / (past["user"].nunique() + 1)
    np.testing.assert_allclose(compared().evaluated[0].popularity, expected)


def test_results_merge_only_with_the_same_cut_end_and_events():
    results = compared(["pop"])
    assert results.merge(compared(["random"], cut="2024-01-20T00:00")).agents == ["pop", "random"]
    repeated = ORDERS.sort_values("timestamp").drop_duplicates(["user", "item"], keep="last").tail(1)
    more = pd.concat([ORDERS, repeated.assign(timestamp=pd.Timestamp("2024-01-25 12:00"))])
    assert icf_gym.load_ratings(more).fingerprint == icf_gym.load_ratings(ORDERS).fingerprint
    for change in ({"cut": "2024-01-19T12:00"}, {"until": "2024-03-01"}, {"dataset": more}):
        with pytest.raises(InputError, match="splits of the users"):
            results.merge(compared(["random"], **change))
    with pytest.raises(InputError, match="events"):
        Results.concat([compared(), compared(dataset=more, cut="2024-01-10")])


def test_the_same_users_at_the_same_cut_never_count_twice():
    results = compared()
    assert len(Results.concat([results, results]).runs) == 2
    assert [run.key[1:] for run in Results.concat([results, compared(seed=1)]).runs[:2]] == [(0, 0), (0, 1)]
    for change in ({"split_seed": 1}, {"until": "2024-01-28"}):
        with pytest.raises(InputError, match="count twice"):
            Results.concat([results, compared(**change)])


def test_the_stored_file_of_version_3():
    results = Results.load(ROOT / "tests/stored/results-v3.icf")
    means = results.summary(5, "hits", by="returning")["mean"]
    assert means.tolist() == pytest.approx([1.91, 1.44, 0.91, 0.62], abs=0.005)
    assert "2 cuts from 2024-01-20 to 2024-01-27" in str(results)
    assert len(results.merge(compared(["most-liked"], splits=2)).runs) == 6


def test_the_default_agents_include_what_shops_use():
    assert compared(None).agents[-3:] == ["trending", "buy-again", "blend"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_items", "days"),
    [(40, range(1, 30)), (6, range(1, 30)), (40, [1] * 30 + [2, 3]), (40, [1, 2] + [3] * 30)],
)
@pytest.mark.parametrize("repeats", [False, True])
def test_describe_suggests_a_command_that_works(n_items, days, repeats, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "my shop, 2024.csv"
    rows = pd.DataFrame({"buyer": rng.integers(25, size=250), "item": rng.integers(n_items, size=250)})
    rows["date"] = [f"2024-01-{day:02}" for day in rng.choice(days, 250)]
    rows = rows.drop_duplicates(None if repeats else ["buyer", "item"])
    rows.to_csv(path, index=False)
    printed = CliRunner().invoke(app, ["data", "describe", str(path), "--columns", "user=buyer"]).stdout
    n_repeats = rows.duplicated(["buyer", "item"]).sum()
    assert f"{len(rows)}, of which {n_repeats} repeat a pair" in printed
    done = CliRunner().invoke(app, shlex.split(printed.partition("icf-gym")[2]), catch_exceptions=False)
    assert "after the cut at 2024-01-" in done.stdout and "buy-again" in done.stdout


@pytest.mark.parametrize("times", [[5, 5, 5], [5, 6, None]])
def test_describe_splits_by_user_where_the_times_are_of_no_use(times, tmp_path):
    path = tmp_path / "shop.csv"
    pd.DataFrame({"user": [7, 8, 8], "item": [1, 1, 2], "timestamp": times}).to_csv(path, index=False)
    printed = CliRunner().invoke(app, ["data", "describe", str(path)]).stdout
    assert "--min-ratings" in printed and "--split time" not in printed
