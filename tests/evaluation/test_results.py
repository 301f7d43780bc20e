import json
import zipfile

import pandas as pd
import pytest

import icf_gym
from helpers import SMALL, mean_of
from icf_gym import InputError, Results
from icf_gym.results import tables
from icf_gym.results.plots import new_figure

SAME = SMALL | {"splits": 2, "repeats": 2}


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
