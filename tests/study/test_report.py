import time

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, run_command
from icf_gym.study import StudyReport
from icf_gym.study.report import permutation_test
from icf_gym.study.wording import FOR_MOVIES


def report_from(arms_joined, rows, arms, rounds=1, answering=()):
    """Rows are participant, round and answer. All was long ago, except for those `answering`."""
    participants = pd.DataFrame({"arm": arms_joined, "joined_at": 0.0, "withdrawn_at": None})
    shown = pd.DataFrame(rows, columns=["participant", "round", "answer"]).assign(shown_at=0.0)
    shown["answered_at"] = time.time() * shown["participant"].isin(answering)
    is_complete = shown["answer"].notna().groupby([shown["participant"], shown["round"]]).transform("all")
    shown["submitted_at"] = shown["answered_at"].where(is_complete)
    settings = {"agents": arms, "rounds": rounds, "wording": FOR_MOVIES}
    return StudyReport.of(participants.reset_index(names="participant"), shown, settings)


def counts_of(rng, n_people, mean):
    """People differ a lot from one another, so their answers are far from independent."""
    seen = rng.integers(5, 40, n_people)
    liked = rng.binomial(seen, rng.beta(4 * mean, 4 * (1 - mean), n_people))
    return np.column_stack([liked, seen - liked])


def report_of(counts_by_arm):
    arms = [arm for arm, counts in counts_by_arm.items() for _ in counts]
    everyone = np.concatenate(list(counts_by_arm.values()))
    rows = [
        (person, 1, answer)
        for person, counts in enumerate(everyone)
        for answer in np.repeat(["liked", "disliked"], counts)
    ]
    return report_from(arms, rows, list(counts_by_arm))


def test_a_planted_difference_is_found():
    rng = np.random.default_rng(0)
    tests = report_of({"a": counts_of(rng, 60, 0.5), "b": counts_of(rng, 60, 0.7)}).tests.set_index("measure")
    found = tests.loc["liked among seen"]
    assert found["p_holm"] < 0.01 and 0 < found["ci_low"] < 0.2 < found["ci_high"]
    assert tests.loc["wanted among unseen", "difference":].isna().all()


@pytest.mark.slow
def test_equal_arms_are_rejected_about_one_time_in_twenty():
    rng = np.random.default_rng(1)
    p_values = [
        permutation_test(counts_of(rng, 20, 0.6), counts_of(rng, 20, 0.6), rng)[1] for _ in range(500)
    ]
    assert 0.03 <= np.mean(np.less(p_values, 0.05)) <= 0.07


def test_intervals_resample_people_and_not_answers():
    # Half like everything and half nothing: 20 coin flips, and not 1,000.
    shares = report_of({arm: np.array([[50, 0], [0, 50]] * 10) for arm in "ab"}).shares.iloc[0]
    assert (shares["ci_low"], shares["ci_high"]) == pytest.approx((0.3, 0.7), abs=0.051)


def test_shares_and_drop_outs_by_hand():
    rounds = {
        (0, 1): ["liked", "wanted"],
        (0, 2): ["liked", "disliked"],
        (1, 1): ["liked", "unwanted"],
        (1, 2): ["liked", None],
        (3, 1): ["liked", None],
        (4, 1): ["disliked", "disliked"],
    }
    rows = [(*key, answer) for key, given in rounds.items() for answer in given]
    report = report_from(list("aabbc"), rows, list("abc"), rounds=2, answering=[0, 3])
    expected = [4 / 6, np.nan, 1 / 4, 2 / 4, np.nan, np.nan]
    assert report.shares["share"].tolist() == pytest.approx(expected, nan_ok=True)
    assert report.participation.to_numpy().tolist() == [
        ["a", 2, 1, 0, 1, 0, 3],
        ["b", 2, 0, 1, 1, 0, 0],
        ["c", 1, 0, 0, 1, 0, 1],
    ]
    (tested,) = report.tests.dropna(subset="p_holm").itertuples()
    assert (tested.arm, tested.against, tested.p_holm) == ("c", "a", tested.p_value)
    assert repr(report).count("no answers yet") == 3 + 5 and "nan" not in repr(report)


def test_a_study_that_nobody_has_joined(open_study):
    report = StudyReport.load(open_study().database.path)
    assert repr(report).count("no answers yet") == 12 and "nan" not in repr(report)
    assert [text.get_text() for text in report.plot().axes[0].texts] == ["no answers yet"] * 3


def test_the_plots_labels_fit_and_stay_apart():
    rng = np.random.default_rng(0)
    names = ["voi:model=matchbox,feedback=binary,rank=30,future_items=50,samples=8", "a" * 90, "pop"]
    figure = report_of({name: counts_of(rng, 5, 0.5) for name in names}).plot()
    figure.draw_without_rendering()
    labels = [*figure.axes[0].get_yticklabels(), *(ax.xaxis.label for ax in figure.axes)]
    boxes = [label.get_window_extent() for label in labels]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(ax.get_position().width > 0.25 for ax in figure.axes)


@pytest.mark.slow
def test_a_plot_needs_a_pictures_name(tmp_path):
    done = run_command(
        "study", "report", "--db", ROOT / "tests/stored/study-v2.db", "--plot", tmp_path / "x.txt"
    )
    assert done.returncode == 1 and "End it in one of: png" in done.stderr and "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_an_arm_in_which_one_person_has_tried_anything_has_too_few_answers():
    rows = [(0, 1, "liked"), (0, 1, "disliked"), (1, 1, "wanted"), (2, 1, "liked"), (3, 1, "disliked")]
    report = report_from(["a", "a", "b", "b"], rows, ["a", "b"])
    assert report.shares["ci_low"].isna().tolist()[:2] == [True, False]
    assert "too few answers" in repr(report)


@pytest.mark.filterwarnings("error:Glyph")
def test_japanese_labels_are_never_drawn_as_boxes(tmp_path):
    report = report_from(["a", "b"], [(0, 1, "liked"), (1, 1, "wanted")], ["a", "b"])
    names = dict(zip(report.shares["measure"].unique(), ["好きな割合", "欲しい割合"], strict=True))
    report.shares["measure"] = report.shares["measure"].map(names)
    report.save_plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").stat().st_size
