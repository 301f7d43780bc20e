import numpy as np
import pandas as pd
import pytest

from icf_gym.study import StudyReport
from icf_gym.study.report import permutation_test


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
    participants = pd.DataFrame({"participant": range(len(arms)), "arm": arms})
    return StudyReport.of(
        participants, pd.DataFrame(rows, columns=["participant", "round", "answer"]), list(counts_by_arm), 1
    )


def test_a_planted_difference_is_found():
    rng = np.random.default_rng(0)
    tests = report_of({"a": counts_of(rng, 60, 0.5), "b": counts_of(rng, 60, 0.7)}).tests.set_index("measure")
    found = tests.loc["liked among seen"]
    assert found["p_holm"] < 0.01 and 0 < found["ci_low"] < 0.2 < found["ci_high"]
    assert tests.loc["wanted among unseen", "p_value"] == 1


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
    participants = pd.DataFrame({"participant": [1, 2, 3], "arm": ["a", "a", "b"]})
    rounds = {
        (1, 1): ["liked", "wanted"],
        (1, 2): ["liked", "disliked"],
        (2, 1): ["liked", "unwanted"],
        (2, 2): ["liked", None],
    }
    shown = pd.DataFrame(
        [(*key, answer) for key, given in rounds.items() for answer in given],
        columns=["participant", "round", "answer"],
    )
    report = StudyReport.of(participants, shown, ["a", "b", "c"], rounds=2)
    assert report.shares["share"].tolist() == pytest.approx([4 / 6, 0.5, 0.5, 2 / 4, 0.5, 0.5])
    assert report.participation.to_numpy().tolist() == [
        ["a", 2, 1, 1, 3],
        ["b", 1, 0, 1, 0],
        ["c", 0, 0, 0, 0],
    ]
    assert len(report.plot().axes) == 2
