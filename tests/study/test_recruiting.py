"""Declining, withdrawing, panels and shared computers."""

import re
import resource
import socket
import time
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlsplit

import openpyxl
import pandas as pd
import pytest
import requests
from participants import Person, answers, form_of, joined, serving

from helpers import run_command
from icf_gym import InputError
from icf_gym.study import Recruiting, StudyReport, export_answers, remove_participant
from icf_gym.study.participants import withdraw
from icf_gym.study.web import create_app

PANEL = Recruiting("PROLIFIC_PID", "https://panel.example/complete?cc=C0DE42", "C0DE42")
ANN, BO = "/?PROLIFIC_PID=ann5f3a&STUDY_ID=unasked", "/?PROLIFIC_PID=bo77c1"


def code_of(person):
    return re.search(r'id="reference".*?>(.*?)<', person.page())[1]


def test_declining_stores_nothing(open_study):
    study = open_study(recruiting=PANEL)
    before = study.database.path.read_bytes()
    page = Person(create_app(study).test_client(), ANN).follow("I don&#39;t want")
    assert "You are not taking part" in page and "return your submission" in page and "C0DE42" not in page
    assert study.database.path.read_bytes() == before


def test_withdrawing_deletes_the_answers_and_is_counted_by_arm(open_study):
    study = open_study(recruiting=PANEL, consent="Our own terms.")
    ann, bo = joined(study, ANN), joined(study, BO)
    ann.post(ann.filled("liked"))
    bo.post(bo.filled("wanted"))
    open_round = ann.filled()
    assert "Our own terms." in ann.follow("What you agreed to")
    page = ann.submit(form_of(ann.follow("Withdraw"))[0])
    assert "Your answers have been deleted" in page and "C0DE42" not in page
    assert ann.submit(open_round) == page
    assert answers(study) == ["wanted"] * 2
    assert b"ann5f3a" not in study.database.path.read_bytes()
    withdrew = StudyReport.load(study.database.path).participation.set_index("arm")["withdrew"]
    assert withdrew[study.database.frames()[0]["arm"][0]] == withdrew.sum() == 1


def test_no_round_is_stored_for_someone_who_withdraws_while_it_is_chosen(open_study, monkeypatch):
    study = open_study()
    study.join("token")
    picks = study.picks
    monkeypatch.setattr(study, "picks", lambda person: (withdraw(study.database, person), picks(person))[1])
    assert study.offer(study.participant("token")) is None
    assert answers(study) == []


@pytest.mark.slow
def test_a_later_request_is_honoured_by_code_or_id(open_study):
    study = open_study(recruiting=PANEL)
    ann, bo = joined(study, ANN), joined(study, BO)
    for person in (ann, bo):
        person.post(person.filled())
    with pytest.raises(InputError, match="Nobody"):
        remove_participant(study.database.path, "0000-0000-0000")
    typed = code_of(ann).lower().replace("-", " ")
    assert "Deleted 2 answers" in run_command("study", "remove", typed, "--db", study.database.path).stdout
    assert "You have withdrawn" in ann.page() and "Round 2" in bo.page()
    assert remove_participant(study.database.path, "bo77c1") == 2
    assert answers(study) == []


def test_an_id_resumes_on_any_device_and_another_starts_afresh(open_study, tmp_path):
    study = open_study(recruiting=PANEL)
    ann = joined(study, ANN)
    ann.post(ann.filled())
    on_her_phone, bo = Person(create_app(study).test_client(), ANN), Person(ann.browser, BO)
    assert "Round 3" in on_her_phone.submit(on_her_phone.filled())
    assert "I agree" in bo.page()
    bo.join()
    assert "Round 1" in bo.page() and "C0DE42" not in bo.page() + ann.page()
    last = ann.submit(ann.filled())
    assert f'href="{PANEL.finish_url}"' in last and ">C0DE42<" in last
    export_answers(study.database.path, tmp_path / "out.csv")
    exported = pd.read_csv(tmp_path / "out.csv").groupby(["panel_id", "code"])["submitted_at"].count()
    assert exported.to_dict() == {("ann5f3a", code_of(ann)): 6, ("bo77c1", code_of(bo)): 0}
    assert b"unasked" not in study.database.path.read_bytes()


@pytest.mark.parametrize("link", ["/", "/?PROLIFIC_PID=", "/?PROLIFIC_PID={{%25PROLIFIC_PID%25}}"])
def test_a_link_without_an_id_asks_for_one(link, open_study):
    study = open_study(recruiting=PANEL)
    browser = create_app(study).test_client()
    consent = form_of(Person(browser, ANN).page())[0]
    assert 'name="PROLIFIC_PID"' in Person(browser, link).page()
    assert Person(browser, link).post(consent).status_code == 403


def test_no_id_is_stored_unless_asked_for(open_study, tmp_path):
    study = open_study()
    assert "ann5f3a" not in joined(study, ANN).page()
    export_answers(study.database.path, tmp_path / "out.csv")
    assert b"ann5f3a" not in study.database.path.read_bytes()
    assert "panel_id" not in pd.read_csv(tmp_path / "out.csv")


def test_a_shared_computer_starts_the_next_person(open_study):
    assert "next person" not in joined(open_study("private.sqlite")).page()
    study = open_study(recruiting=Recruiting(shared_computer=True))
    person = joined(study)
    person.post(person.filled())
    left_open = person.filled()
    assert "I agree" in person.submit(form_of(person.follow("Start the next person"))[0])
    person.join()
    assert "Round 1" in person.page() and person.post(left_open).status_code == 403
    assert answers(study) == ["liked", "liked", "", "", "", ""]


@pytest.mark.parametrize("wrong", [{"id_parameter": "?PID="}, {"finish_url": "panel.example/complete"}])
def test_bad_options(wrong):
    with pytest.raises(InputError, match="such as"):
        Recruiting(**wrong)


@pytest.mark.slow
def test_the_export_says_who_finished(open_study, tmp_path):
    study = open_study(recruiting=PANEL)
    for link, last_round in ((ANN, {}), (BO, {"draft": "yes"})):
        person = joined(study, link)
        for extra in ({}, {}, last_round):
            person.post(person.filled() | extra)
    for participants in (False, True):
        export_answers(study.database.path, tmp_path / "out.csv", True, participants)
        exported = pd.read_csv(tmp_path / "out.csv")
        assert exported.groupby("panel_id")["finished"].all().to_dict() == {"ann5f3a": True, "bo77c1": False}
    assert len(exported) == 2
    refused = run_command("study", "export", "--db", study.database.path, "--out", tmp_path)
    assert "is a folder" in refused.stderr and "Traceback" not in refused.stderr


@pytest.mark.slow
def test_ids_that_start_with_a_sign_stay_as_they_are(open_study, tmp_path):
    study = open_study(recruiting=PANEL)
    ids = ["-ab12", "+cd34", "=A1", "007"]
    for panel_id in ids:
        person = joined(study, f"/?PROLIFIC_PID={panel_id}")
        person.post(person.filled())
    export_answers(study.database.path, tmp_path / "out.xlsx", participants=True)
    *_, panel_ids, _ = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_cols(min_row=2)
    assert [(cell.value, cell.data_type) for cell in panel_ids] == [(panel_id, "s") for panel_id in ids]
    assert "Deleted 2" in run_command("study", "remove", "-ab12", "--db", study.database.path).stdout
    assert remove_participant(study.database.path, "'+cd34") == 2  # as the CSV has it


def test_a_typed_id_with_a_space_is_told_what_is_allowed(open_study):
    browser = create_app(open_study(recruiting=PANEL)).test_client()
    assert "no spaces" in Person(browser, "/?PROLIFIC_PID=P+017&_typed=1").page()
    assert "PROLIFIC_PID=P017" in Person(browser, "/?PROLIFIC_PID=+P017+&_typed=1").page()


@pytest.mark.slow
def test_the_server_keeps_within_the_systems_limit_on_open_files(tmp_path):
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (256, 256))
    options = "pop", "random", "--dataset", "synthetic"
    with (
        (tmp_path / "log").open("w") as log,
        serving(*options, cwd=tmp_path, preexec_fn=limit, stderr=log) as (_, url),
    ):
        with ExitStack() as idle:
            for _ in range(260):
                idle.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port), 10))
            time.sleep(0.5)
        assert "I agree" in requests.get(url, timeout=30).text
    assert "Traceback" not in (tmp_path / "log").read_text()
