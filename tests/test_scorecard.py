import pandas as pd
import pytest

import icf_gym
from helpers import RATINGS, SMALL, first_allowed, mean_of, run_command
from icf_gym import InputError


def test_scores_run_from_most_liked_to_the_oracle(tmp_path):
    card = icf_gym.scorecard(["greedy"], out=tmp_path, **SMALL)
    assert list(card.results) == ["cold-start", "drift", "slates", "onboarding", "new-items", "boredom"]
    drift = icf_gym.compare(["greedy", "most-liked"], "ICF-MovieLens-Drift-v0", **SMALL)
    ours, low, high = (mean_of(drift, agent) for agent in ("greedy", "most-liked", "oracle"))
    row = card.table.set_index(["task", "agent"]).loc["drift", "greedy"]
    assert (row["mean"], row["score"]) == pytest.approx((ours, 100 * (ours - low) / (high - low)))
    assert row["score_low"] < row["score"] < row["score_high"]
    assert "onboarding tests asking well" in str(card) and "No jester" in card._repr_html_()
    assert (tmp_path / "scorecard.png").exists()

    again = icf_gym.scorecard(["greedy", "pop"], out=tmp_path, n_jobs=2, **SMALL)
    before, after = (some.results["boredom"].timings().query("agent == 'greedy'") for some in (card, again))
    pd.testing.assert_frame_equal(before, after)


def test_what_an_agent_or_the_data_rules_out_is_left_out_with_a_note():
    card = icf_gym.scorecard([first_allowed], **SMALL)
    assert [note.partition(":")[0] for note in card.notes[:2]] == [
        "No drift for first_allowed",
        "No slates for first_allowed",
    ]
    assert card.layout().loc["first_allowed"].eq("").tolist() == [False, True, True, False, True, False]
    card = icf_gym.scorecard(["pop"], **SMALL | {"dataset": RATINGS.to_frame()})
    assert "boredom" not in card.results and "No boredom: Boredom needs genres" in str(card)
    with pytest.raises(InputError, match="horizon"):
        icf_gym.scorecard(["pop"], **SMALL | {"horzon": 3})


@pytest.mark.realdata("ml-100k", "jester")
def test_the_command_leaves_a_large_download_to_the_user():
    done = run_command("scorecard", "pop")
    assert "jester tests" in done.stdout and "icf-gym data fetch kuairec" in done.stdout


@pytest.mark.realdata("ml-latest-small")
def test_a_task_split_by_time_brings_its_baselines_to_the_verdict():
    card = icf_gym.scorecard(["random"], tasks="timeline")
    assert mean_of(card.results["timeline"], "trending") == pytest.approx(6.5989, abs=1e-4)
    assert "In hits: Nothing beats `trending`" in str(card)
