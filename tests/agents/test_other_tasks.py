"""A saved agent plays by the rules of the task that it is given."""

import pytest

import icf_gym
from helpers import SMALL, items_of

BORED = {"env": "ICF-MovieLens-Boredom-v0"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("diverse", BORED),
        ("retraining:agent=diverse,every=1000", BORED),
        ("voi:iterations=5", {"questions": 4}),
        ("voi:iterations=5", {"allow_repeats": True}),
        ("voi:iterations=5", {"horizon": 4}),
        ("active-learning", {"questions": 4}),
        ("interview", {"questions": 2}),
        ("interview", {"questions": 7}),
    ],
)
def test_it_plays_as_one_fitted_there(name, rules, tmp_path):
    icf_gym.train(name, out=tmp_path / "saved", **SMALL)
    saved = icf_gym.compare({"it": tmp_path / "saved"}, **SMALL | rules)
    fitted_there = icf_gym.compare({"it": name}, **SMALL | rules)
    assert (items_of(saved) == items_of(fitted_there)).all()


def test_a_learner_that_never_met_boredom_refuses_it():
    with pytest.raises(icf_gym.InputError, match="Train it on this task"):
        icf_gym.compare([icf_gym.train("ppo:steps=0", **SMALL)], **SMALL | BORED)
    assert icf_gym.compare([icf_gym.train("ppo:steps=0", **SMALL | BORED)], **SMALL | BORED).runs
