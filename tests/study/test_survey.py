import csv
import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urljoin

import pandas as pd
import pytest
import requests
from participants import DESIGN, Person, answers, form_of, joined, serving

import icf_gym
from helpers import RATINGS, write_ratings
from icf_gym import InputError
from icf_gym.study import Limits, StudyReport, export_answers
from icf_gym.study.database import Database
from icf_gym.study.web import create_app


def test_each_round_is_what_the_agent_recommends(open_study):
    study = open_study(agents=["greedy", "linucb"])
    person = joined(study)
    recommender = icf_gym.fit(study.database.frames()[0]["arm"][0], RATINGS)
    so_far = {}
    for answer, rating in {"wanted": 5, "disliked": 1, "unwanted": 1}.items():
        expected = [item for item, _ in recommender.recommend(so_far, 2)]
        assert form_of(person.page())[1] == [f"item-{item}" for item in expected]
        person.post(person.filled(answer))
        so_far |= dict.fromkeys(expected, rating)
    assert "Thank you" in person.page()
    assert recommender.recommend(so_far)[0].title.partition(" (")[0] in person.page()


@pytest.mark.slow
def test_arms_are_balanced_random_and_hidden(open_study):
    study = open_study()
    pages = "".join(joined(study).page() for _ in range(45))
    blocks = study.database.frames()[0]["arm"].to_numpy().reshape(-1, 3)
    assert all(sorted(block) == DESIGN["agents"] for block in blocks)
    assert len({tuple(block) for block in blocks}) > 1
    assert not any(arm in pages for arm in DESIGN["agents"])


def test_reloading_going_back_and_resubmitting_change_nothing(open_study):
    study = open_study(agents={"a": "random", "b": "thompson"})
    person = Person(create_app(study).test_client())
    consent = form_of(person.page())[0]
    person.post(consent)
    first, changed_mind = person.filled("liked"), person.filled("disliked")
    person.post(first)
    second = person.page()
    for stale in (consent, first, changed_mind):
        assert ("first answers stand" in person.submit(stale)) == (stale is changed_mind)
        assert person.page() == second
    assert answers(study) == ["liked", "liked", "", ""]
    assert len(study.database.frames()[0]) == 1


def test_tabs_racing_store_one_round_and_one_set_of_answers(open_study):
    study = open_study(agents={"a": "random", "b": "thompson"})
    study.join("token")
    participant = study.participant("token")
    with ThreadPoolExecutor(8) as tabs:
        offers = list(tabs.map(study.offer, [participant] * 8))
        assert all(offer == offers[0] for offer in offers)
        forms = [{row.item: answer for row in offers[0]} for answer in ["liked", "wanted"] * 4]
        list(tabs.map(lambda form: study.answer(participant, 1, form), forms))
    assert answers(study) in (["liked"] * 2, ["wanted"] * 2)


def test_an_incomplete_round_is_refused_and_its_answers_kept(open_study):
    study = open_study()
    person = joined(study)
    hidden, (first, second) = form_of(person.page())
    refused = person.post(hidden | {first: "wanted"})
    assert refused.status_code == 303
    marked = person.browser.get(refused.location.removeprefix(".")).text
    assert marked.count("Needs an answer") == marked.count("autofocus") == 1
    for page in (marked, person.page()):
        assert "Round 1 of 3" in page and f'name="{first}" value="wanted" checked' in page
    person.post(hidden | {second: "liked"})
    assert "Round 2 of 3" in person.page()
    assert answers(study)[:2] == ["wanted", "liked"]


def test_a_draft_is_kept_and_never_submits_the_round(open_study):
    study = open_study()
    person = joined(study)
    assert person.post(person.filled("liked") | {"draft": "yes"}).status_code == 204
    assert "Round 1 of 3" in person.page() and person.page().count('"liked" checked') == 2
    assert StudyReport.load(study.database.path).shares["answers"].sum() == 0
    late_draft = person.filled("wanted") | {"draft": "yes"}
    assert "Round 2 of 3" in person.submit(person.filled("disliked"))
    person.post(late_draft)
    assert answers(study) == ["disliked", "disliked", "", ""]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "headers", "status"),
    [
        ({"proof": "guessed"}, {}, 403),
        ({}, {"Sec-Fetch-Site": "cross-site"}, 403),
        ({"item-no-such": "liked"}, {}, 400),
        ({"round": "2"}, {}, 400),
        ({"round": "first"}, {}, 400),
        ({"padding": "x" * 100_000}, {}, 413),
        ({}, {"Host": "elsewhere.example"}, 400),
    ],
)
def test_refused_posts_store_nothing(change, headers, status, open_study):
    study = open_study()
    person = joined(study)
    assert person.post(person.filled() | change, headers=headers).status_code == status
    assert person.post(person.filled("adored")).status_code == 400
    assert answers(study) == ["", ""]


def test_one_persons_form_is_no_use_to_another(open_study):
    study = open_study()
    assert joined(study).post(joined(study).filled()).status_code == 403


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        (Limits(max_participants=2), "This study is full"),
        (Limits(sign_ups_per_minute=2), "again in a minute"),
    ],
)
def test_sign_ups_are_limited(limits, message, open_study):
    study = open_study(limits=limits)
    late = Person(create_app(study).test_client())
    consent = form_of(late.page())[0]
    early, _ = joined(study), joined(study)
    assert message in late.submit(consent)
    assert ("I agree" in late.page()) == (limits.max_participants > 2)
    assert "Round 2" in early.submit(early.filled())
    assert len(study.database.frames()[0]) == 2


def test_a_locked_file_is_explained_and_loses_no_choice(open_study, monkeypatch):
    monkeypatch.setattr("icf_gym.study.database.LOCK_WAIT_SECONDS", 0.01)
    study = open_study()
    person = joined(study)
    form = person.filled("wanted")
    with closing(sqlite3.connect(study.database.path, isolation_level=None)) as other_program:
        other_program.execute("BEGIN EXCLUSIVE")
        refused = person.post(form)
        assert refused.status_code == 503 and "try again in a minute" in refused.text
        assert "try again in a minute" in person.page()
        with pytest.raises(OSError, match="Close any other program"):
            StudyReport.load(study.database.path)
    assert "Round 2" in person.submit(form_of(refused.text)[0])
    assert answers(study)[:2] == ["wanted"] * 2


@pytest.mark.parametrize("path", ["a", "a/", "a/b", "static/a/b"])
def test_a_wrong_address_is_styled_and_leads_back(path, open_study):
    response = create_app(open_study()).test_client().get(f"/{path}")
    links = [urljoin(f"/study/{path}", link) for link in re.findall(r'href="(?!data:)(.*?)"', response.text)]
    assert response.status_code == 404 and "no page at this address" in response.text
    assert links == ["/study/static/style.css", "/study/"]


def test_a_deleted_participants_number_is_not_reused(open_study):
    study = open_study()
    person = joined(study)
    person.post(person.filled())
    with study.database.transaction() as sql:
        sql.execute("DELETE FROM participants")
        assert sql.execute("PRAGMA fullfsync").fetchone() == (1,)
    assert "Round 1 of 3" in joined(study).page()
    assert StudyReport.load(study.database.path).shares["answers"].sum() == 0


def test_only_the_survey_is_served_and_no_token_is_stored(open_study):
    study = open_study()
    app = create_app(study, url="https://example.org/study/")
    assert {rule.endpoint for rule in app.url_map.iter_rules()} == {"show", "page", "submit", "static"}
    response = app.test_client().get("/", headers={"Host": "example.org"})
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert all(flag in response.headers["Set-Cookie"] for flag in ("Secure", "HttpOnly", "SameSite=Lax"))
    study.join("a-secret-token")
    assert b"a-secret-token" not in study.database.path.read_bytes()


def test_titles_and_ids_stay_text_in_pages_and_exports(open_study, tmp_path):
    ids = ["=1+1", '"><b>', "@x;=2", "-3"]
    frame = pd.DataFrame(
        [(user, item, 1 + 4 * user) for user in (0, 1) for item in ids], columns=["user", "item", "rating"]
    )
    titles = pd.DataFrame(
        {
            "item": ids,
            "title": ["<script>x</script>", "+SUM(A1)", "a\n=cmd;-2+cmd|x", "=HYPERLINK(1);+SUM (A1)"],
        }
    )
    study = open_study(dataset=frame, items=titles, rounds=1, slate_size=4, consent="<i>Agree</i>")
    assert "<i>" not in Person(create_app(study).test_client()).page()
    person = joined(study)
    assert "<script>" not in person.page() and "<b>" not in person.page()
    person.post(person.filled())
    assert export_answers(study.database.path, tmp_path / "out.csv") == 4
    assert pd.read_csv(tmp_path / "out.csv")["answer"].tolist() == ["liked"] * 4
    for separator in ",;":
        with (tmp_path / "out.csv").open(newline="", encoding="utf-8-sig") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not any(cell.strip().startswith(tuple("=+-@")) for cell in cells)
    for path in (tmp_path / "out.csv", study.database.path):
        with pytest.raises(InputError, match="another path"):
            export_answers(study.database.path, path)


def test_other_files_are_refused_and_left_alone(open_study, tmp_path):
    path = tmp_path / "study.sqlite"
    path.write_text("my notes " * 100)
    with pytest.raises(InputError, match="can't be opened as a study"):
        open_study()
    assert path.read_text() == "my notes " * 100
    path.unlink()
    open_study()
    for pragma, cause in {
        "user_version = 99": "Upgrade",
        "application_id = 0": "not an icf-gym study",
    }.items():
        with closing(sqlite3.connect(path)) as sql:
            sql.execute(f"PRAGMA {pragma}")
        with pytest.raises(InputError, match=cause):
            open_study()


@pytest.mark.slow
def test_a_killed_server_loses_no_acknowledged_answer(tmp_path):
    options = [
        "random",
        "thompson",
        "--dataset",
        write_ratings(tmp_path / "shop.csv"),
        "--rounds",
        "40",
        "--slate-size",
        "2",
    ]
    acknowledged = []

    def take_part(person):
        person.join()
        with pytest.raises(requests.RequestException):
            while True:
                form = person.filled()
                assert person.post(form, allow_redirects=False).status_code == 303
                acknowledged.append((person, int(form["round"])))
                if len(acknowledged) >= 30:
                    server.kill()

    with serving(*options, cwd=tmp_path) as (server, url), ThreadPoolExecutor(4) as threads:
        assert url.startswith("http://127.0.0.1:")
        people = [Person(requests.Session(), url) for _ in range(4)]
        list(threads.map(take_part, people))
    with serving(*options, cwd=tmp_path) as (_, url):
        for person, last in dict(acknowledged).items():
            person.url = url
            assert int(person.filled()["round"]) - last in (1, 2)  # one more may be stored but unacknowledged
    with Database(tmp_path / "study.sqlite") as database:
        assert database.frames()[1]["answer"].count() >= 2 * len(acknowledged)
