"""Carrying on: after a move, an upgrade or a change of defaults, but not with another design."""

import json
import shutil
import socket
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import own_arms
import pandas as pd
import pytest
from participants import Person, form_of, joined

import icf_gym
from helpers import RATINGS, ROOT, SMALL, run_command
from icf_agents import LinUCB
from icf_gym import InputError
from icf_gym.models import PMF, Matchbox
from icf_gym.study import Recruiting, StudyReport, export_answers
from icf_gym.study.web import create_app

STORED = ROOT / "tests/stored"
VERSION_1_ARMS = ["thompson", "interview", "linucb:alpha=2", "own_arms:Bold", STORED / "greedy-v1.agent"]
VERSION_1 = {"agents": [*VERSION_1_ARMS, own_arms.Weighted(np.arange(7.0))], "slate_size": 3}
UNTITLED = replace(RATINGS, catalogue=replace(RATINGS.catalogue, titles=tuple(map(str, RATINGS.item_ids))))


@pytest.fixture
def version_1(tmp_path):
    return shutil.copy(STORED / "study-v1-arms.db", tmp_path / "study.sqlite")


def table(path, name):
    with closing(sqlite3.connect(path)) as sql:
        return pd.read_sql(f"SELECT * FROM {name}", sql)


def test_people_carry_on_after_the_file_moves(open_study, tmp_path):
    study = open_study()
    person = joined(study)
    person.post(person.filled())
    study.database.close()
    study.database.path.rename(tmp_path / "moved.db")
    person.browser.application = create_app(open_study("moved.db"))
    assert "Round 2 of 3" in person.page()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"rounds": 4}, "rounds: 3 and 4"),
        ({"consent": "Other."}, "consent"),
        ({"hit_threshold": 3}, "data"),
        ({"wording": {"liked": "Loved"}}, "wording of liked"),
        ({"recruiting": Recruiting("PID")}, "id_parameter"),
        ({"agents": ["greedy", "linucb"]}, "agents"),
        ({"agents": {"greedy": "pop", "linucb": "linucb", "random": "random"}}, "greedy name"),
        ({"agents": {"greedy": "greedy:rank=3", "linucb": "linucb", "random": "random"}}, "rank: 20 and 3"),
        ({"agents": {"greedy": "greedy", "linucb": "linucb:alpha=2", "random": "random"}}, "linucb alpha"),
        ({"agents": {"greedy": "greedy:model=matchbox", "linucb": "linucb", "random": "random"}}, "PMF and"),
    ],
)
def test_other_settings_are_refused(change, named, open_study):
    joined(open_study())
    with pytest.raises(InputError, match=f"other settings.*{named}"):
        open_study(**change, accept_changes=True)
    assert len(open_study().database.frames()[0]) == 1


def test_lost_titles_are_refused(open_study):
    open_study()
    with pytest.raises(InputError, match=r"other titles.*--items"):
        open_study(dataset=UNTITLED)


@pytest.mark.slow
def test_an_edited_agent_is_refused_until_that_is_accepted(open_study, monkeypatch):
    agents = ["thompson", "own_arms:Bold"]
    open_study(agents=agents)
    open_study(agents=agents)
    monkeypatch.setattr(own_arms.Bold, "optimism", lambda agent: 3.0 if agent.n_answers else 0.5)
    with pytest.raises(InputError, match=r"the agent own_arms:Bold picks other items\. .*--accept-changes"):
        open_study(agents=agents)
    open_study(agents=agents, accept_changes=True)
    (change,) = StudyReport.load(open_study(agents=agents).database.path).changes
    assert change.endswith("own_arms:Bold picks other items.")
    monkeypatch.setattr(own_arms.Bold, "version", 2, raising=False)
    with pytest.raises(InputError, match="another version"):
        open_study(agents=agents)


def test_a_replaced_agent_file_is_refused(open_study, tmp_path):
    for seed in (0, 1):
        icf_gym.train("greedy", out=tmp_path / f"{seed}.agent", split_seed=seed, **SMALL)
    for _ in range(2):
        open_study(agents={"a": "pop", "b": tmp_path / "0.agent"})
    with pytest.raises(InputError, match="the agent b"):
        open_study(agents={"a": "pop", "b": tmp_path / "1.agent"})


def test_an_agent_with_its_own_randomness_carries_on_with_a_warning(open_study, monkeypatch):
    unseeded = np.random.default_rng(0)
    monkeypatch.setattr(own_arms.Bold, "scores", lambda agent: unseeded.random((1, RATINGS.n_items)))
    for _ in range(2):
        with pytest.warns(UserWarning, match="can't tell whether own_arms:Bold has been edited"):
            open_study(agents=["pop", "own_arms:Bold"])


@pytest.mark.slow
@pytest.mark.parametrize("new_model", [PMF(rank=5, ridge=9.0), Matchbox(iterations=2)])
def test_arms_keep_their_settings_when_defaults_change(new_model, open_study, monkeypatch):
    agents = ["linucb", "linucb:rank=4", "retraining", "own_arms:Bold"]
    before = open_study(agents=agents).database.settings
    monkeypatch.setattr(icf_gym.BeliefAgent, "default_model", new_model)
    monkeypatch.setattr(LinUCB.__init__, "__defaults__", (7.0,))
    assert open_study(agents=agents).database.settings == before
    assert open_study("new.sqlite", agents=agents).arms["linucb"].agent.alpha == 7


@pytest.mark.slow
def test_a_start_on_a_busy_port_leaves_nothing(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        done = run_command(
            "study", "serve", "pop", "random", "--dataset", "synthetic", "--port", port, cwd=tmp_path
        )
    assert "Choose another --port" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_version_1_opens_whole(version_1, open_study):
    study = open_study(**VERSION_1)
    for name in ("participants", "shown"):
        before = table(STORED / "study-v1-arms.db", name)
        pd.testing.assert_frame_equal(table(version_1, name)[before.columns], before)
    assert "stop at any time by closing the page" in study.database.settings["consent"]
    assert StudyReport.load(version_1).participation["rounds"].tolist() == [1] * 6


@pytest.mark.slow
def test_version_1s_people_carry_on_with_their_cookies_pages_and_agents(version_1, open_study):
    open_study(**VERSION_1)
    app = create_app(open_study(**VERSION_1))
    for held in json.loads((STORED / "study-v1-arms.json").read_text()):  # from the release that wrote it
        person = Person(app.test_client())
        person.browser.set_cookie(*held["cookie"])
        person.browser.set_cookie("study-00000000", "x" * 43)  # another study's
        assert form_of(person.submit(held["form"]))[1] == held["next_round"]


@pytest.mark.slow
def test_version_1_is_left_alone_by_reading_and_by_a_refused_start(version_1, open_study, tmp_path):
    assert export_answers(version_1, tmp_path / "out.csv") == 36
    for change in ({"rounds": 4}, {"dataset": UNTITLED}):
        with pytest.raises(InputError, match=r"Put that back|other settings"):
            open_study(**VERSION_1 | change)
    assert version_1.read_bytes() == (STORED / "study-v1-arms.db").read_bytes()


@pytest.mark.slow
def test_version_1s_deleted_numbers_are_not_reused(version_1, open_study):
    with closing(sqlite3.connect(version_1)) as sql, sql:
        sql.execute("DELETE FROM participants WHERE participant = 6")
    assert "Round 1" in joined(open_study(**VERSION_1)).page()
