"""A rerun into the same file never gives a stale score, and never loses a result."""

from dataclasses import replace
from functools import partial

import gymnasium as gym
import pytest

import icf_gym
from helpers import RATINGS, SMALL, InOrder, LeaveAfterMisses, items_of, mean_of, run_command
from icf_agents import Greedy, LinUCB
from icf_gym import Answers, GroundTruth, InputError, Policy, Results
from icf_gym.storage import claimed
from own_agents import Shrunk

WEIGHTS = {"first": 0}


def helper(mask):
    return WEIGHTS["first"] + int(mask[WEIGHTS["first"] :].argmax())


def function(observation, info, through=helper):
    return through(info["action_mask"])


class Helped(icf_gym.Agent):
    def act(self, allowed):
        return [[helper(mask)] for mask in allowed]


class HelpedGreedy(Greedy):
    act = Helped.act


class Versioned(Helped):
    version = "a"


class Heir(Versioned):
    pass


class Constant(GroundTruth):
    def __init__(self, stars):
        self.stars = stars

    def answers(self, ratings, users):
        owners, entries = ratings.entries(users)
        return Answers(owners, 0 * owners, ratings.item_indices[entries], 0 * owners + self.stars)


@pytest.fixture
def rerun(tmp_path):
    return partial(icf_gym.compare, out=tmp_path / "run", **SMALL)


@pytest.mark.slow
@pytest.mark.parametrize("agent", [function, partial(function), Helped, HelpedGreedy, Heir])
def test_code_without_a_version_is_run_again(agent, rerun, tmp_path, monkeypatch):
    rerun({"mine": agent, "pop": "pop"}, repeats=2)
    monkeypatch.setitem(WEIGHTS, "first", 40)
    with pytest.raises(InputError, match="more repeats of 'mine'"):
        rerun({"mine": agent})
    assert items_of(rerun({"mine": agent}, repeats=2)).min() == 40
    stored = Results.load(tmp_path / "run")
    assert [run.key for run in stored.runs] == [("mine", 0, 0), ("mine", 0, 1), ("pop", 0, 0), ("pop", 0, 1)]
    assert items_of(stored, "mine").min() == 40


@pytest.mark.parametrize("agent", ["pop", Versioned, Policy(function, version=1)])
def test_declared_code_is_reused(agent, rerun):
    assert rerun([agent]).timings().equals(rerun([agent]).timings())


@pytest.mark.slow
def test_a_new_version_or_file_is_run_again(rerun, tmp_path):
    icf_gym.train("greedy", out=tmp_path / "saved", **SMALL)
    agents = {"mine": Policy(function, version=1), "saved": tmp_path / "saved"}
    assert rerun(agents).timings().equals(rerun(agents).timings())
    icf_gym.train("greedy", seed=1, out=tmp_path / "saved", overwrite=True, **SMALL)
    for changed in ({"mine": Policy(function, version=2)}, {"saved": tmp_path / "saved"}):
        before = Results.load(tmp_path / "run").timings()["run_seconds"]
        assert rerun(changed).timings()["run_seconds"].item() not in set(before)


@pytest.mark.parametrize(
    "change", [{"reward": "rating"}, {"observation": "history"}, {"wrappers": [LeaveAfterMisses]}]
)
def test_other_rules_are_refused(change, rerun):
    rerun(["pop"])
    with pytest.raises(InputError, match="other settings"):
        rerun(["pop"], **change)


@pytest.mark.slow
def test_an_environment_without_a_version_is_run_again_whole(rerun):
    assert mean_of(rerun(["pop", InOrder], truth=Constant(5)), "pop") > 0
    assert mean_of(rerun(["pop", InOrder], truth=Constant(1)), "pop") == 0
    with pytest.raises(InputError, match="also holds InOrder"):
        rerun(["pop"], truth=Constant(5))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["compare", "train"])
def test_a_second_command_with_the_same_file_is_refused(command, tmp_path):
    with claimed(tmp_path / "run"):
        done = run_command(command, "pop", "--dataset", "synthetic", "--out", tmp_path / "run")
    assert done.returncode == 1 and "Another run is writing" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_saved_agent_on_a_users_own_model_is_run_again(rerun, tmp_path):
    icf_gym.train(Greedy(model=Shrunk()), out=tmp_path / "saved", **SMALL)
    assert not rerun([tmp_path / "saved"]).timings().equals(rerun([tmp_path / "saved"]).timings())


class VersionedConstant(Constant):
    version = 1


class Offset:
    version = 1

    def __init__(self, first):
        self.first = first

    def __call__(self, observation, info):
        return self.first + info["action_mask"][self.first :].argmax()


@pytest.mark.slow
def test_another_kind_of_player_or_other_attributes_are_never_taken_for_the_same(rerun, task, tmp_path):
    icf_gym.fit("greedy", task).save(tmp_path / "greedy")
    rerun(
        {"greedy": "greedy", "mine": Policy(function, version=1), "offset": Offset(0)},
        truth=VersionedConstant(5),
    )
    for agents, stars in [
        ({"greedy": tmp_path / "greedy"}, 5),
        ({"greedy": function}, 5),
        ({"mine": Policy(function, wrappers=[icf_gym.BeliefFeatures], version=1)}, 5),
        ({"offset": Offset(9)}, 5),
        (["greedy"], 1),
    ]:
        with pytest.raises(InputError, match="other settings"):
            rerun(agents, truth=VersionedConstant(stars))


class Scaled(gym.RewardWrapper):
    version = 1

    def __init__(self, env, by):
        super().__init__(env)
        self.by = by

    def reward(self, reward):
        return self.by * reward


class Shifted(GroundTruth):
    version = 1

    def __init__(self, make):
        self.make = make

    def answers(self, ratings, users):
        return self.make().answers(ratings, users)


def recipe(task, agent):
    return agent


def recipe_of(agent):
    return {"agents": {"mine": icf_gym.Recipe(partial(recipe, agent=agent), version=1)}}


TITLES = tuple(reversed(RATINGS.catalogue.titles))
RETITLED = replace(RATINGS, catalogue=replace(RATINGS.catalogue, titles=TITLES))
LISTED = RATINGS.user_ids[:5].tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"wrappers": [partial(Scaled, by=1)]}, {"wrappers": [partial(Scaled, by=2)]}, "variant"),
        ({"truth": Shifted(partial(Constant, 5))}, {"truth": Shifted(partial(Constant, 1))}, "truth"),
        (recipe_of("pop"), recipe_of("random"), "arguments"),
        ({"users": LISTED}, {"users": LISTED, "min_ratings": 35, "test_users": 24}, "min_ratings"),
        ({}, {"dataset": RETITLED}, "titles"),
    ],
)
def test_whatever_can_move_a_score_is_noticed(first, second, cause, rerun):
    first = {"agents": ["pop"]} | first
    assert rerun(**first).timings().equals(rerun(**first).timings())
    with pytest.raises(InputError, match=cause):
        rerun(**first | second)


def test_an_agent_among_a_partials_arguments_is_run_again(rerun):
    before, after = (rerun(**recipe_of(LinUCB(alpha=alpha))) for alpha in (0, 50))
    assert mean_of(before, "mine") != mean_of(after, "mine")


def test_a_file_that_is_older_than_a_keyword_has_its_default(rerun, tmp_path):
    older = rerun(["pop"])
    del older.setup["warm_start"], older.setup["listed_new_items"]
    older.save(tmp_path / "run", overwrite=True)
    with pytest.raises(InputError, match="warm_start: 0 and 2"):
        rerun(["pop"], warm_start=2)
    assert rerun(["pop"]).timings().equals(older.timings())


class FromFile(Policy):
    def __init__(self, file, version):
        super().__init__(function, version=version)
        self.file = file

    def description(self):
        return super().description() | {"file": self.file}


def test_an_agent_from_another_file_never_replaces_the_first(rerun, tmp_path):
    first = rerun({"best": FromFile("run0", "bytes")})
    with pytest.raises(InputError, match="file"):
        rerun({"best": FromFile("run1", "other bytes")})
    assert rerun({"best": FromFile("a copy", "bytes")}).timings().equals(first.timings())
    rerun({"second": FromFile("run1", "other bytes")})
    assert set(Results.load(tmp_path / "run").agents) == {"best", "second"}
