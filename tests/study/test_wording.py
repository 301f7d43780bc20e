"""What participants read: the wording, and items' titles."""

from dataclasses import replace

import pandas as pd
import pytest
from participants import joined

import icf_gym
from helpers import RATINGS, run_command
from icf_gym import InputError
from icf_gym.data.layouts import MOVIELENS_100K
from icf_gym.study import StudyReport, export_answers
from icf_gym.study.titles import title_and_details
from icf_gym.study.wording import NEUTRAL, checked_wording, read_wording

OWN_TITLES = ["Paper clips (1000)", "Boot, Das", "Socks; -30% multipack (3)", "גרביים; - כחול"]


def shop(titles=OWN_TITLES):
    rows = [(user, item, 1 + 4 * user) for user in (0, 1) for item in range(len(titles))]
    items = pd.DataFrame({"item": range(len(titles)), "title": titles})
    return icf_gym.load_ratings(pd.DataFrame(rows, columns=["user", "item", "rating"]), items=items)


def test_own_data_is_shown_as_typed_in_neutral_words(open_study, tmp_path):
    study = open_study(dataset=shop(), rounds=1, slate_size=4)
    page = joined(study).page()
    assert all(f'dir="auto"><span class="title">{title}<' in page for title in OWN_TITLES)
    report = repr(StudyReport.load(study.database.path))
    assert (
        "Tried and liked" in page and "liked among tried" in report and "seen" not in (page + report).lower()
    )
    export_answers(study.database.path, tmp_path / "out.csv")
    assert set(pd.read_csv(tmp_path / "out.csv")["title"]) == set(OWN_TITLES)
    assert "Seen and liked" in joined(open_study("films.sqlite", dataset=RATINGS)).page()


@pytest.mark.parametrize(
    ("catalogued", "natural"),
    [
        ("Boot, Das (1981)", ("Das Boot", "1981")),
        ("Long Nap, The (Sieste, La) (1990)", ("The Long Nap (La Sieste)", "1990")),
        ("Orage, L' (a.k.a. Storm, A) (1960)", ("L'Orage (a.k.a. A Storm)", "1960")),
        ("Heist, The: Part II (1974)", ("The Heist: Part II", "1974")),
        ("Red, the Blue, and the Green, The", ("The Red, the Blue, and the Green", "")),
        ("Die, Robot, Die (2003)", ("Die, Robot, Die", "2003")),
        ("Lima, Peru (1984)", ("Lima, Peru", "1984")),
    ],
)
def test_movielens_titles_are_in_natural_order(catalogued, natural):
    own = shop([catalogued, "Other"])
    by_layout = replace(own, reading=replace(own.reading, layout=MOVIELENS_100K.name))
    assert (
        title_and_details(by_layout, "0") == title_and_details(replace(own, name="ml-100k"), "0") == natural
    )
    assert title_and_details(own, "0") == (catalogued, "")


def test_a_file_sets_the_words_and_the_language(open_study, tmp_path):
    lines = [
        'language = "he"',
        'direction = "rtl"',
        'liked = "אהבתי"',
        'round_heading = "<{round}/{rounds}>"',
    ]
    (tmp_path / "words.toml").write_text("\n".join([*lines, 'liked_share = "loved"']), "utf-8")
    open_study(wording=read_wording(tmp_path / "words.toml"), consent="Terms.")
    study = open_study(wording={"instruction": "A mended typo."})
    page = joined(study).page()
    assert all(part in page for part in ('lang="he" dir="rtl"', "אהבתי", "<h1>&lt;1/3&gt;", "A mended typo."))
    assert StudyReport.load(study.database.path).shares["measure"][0] == "loved"


@pytest.mark.slow
def test_the_printed_wording_is_a_valid_file(tmp_path):
    (tmp_path / "words.toml").write_text(run_command("study", "wording").stdout)
    assert checked_wording(read_wording(tmp_path / "words.toml")) == NEUTRAL


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("liked: yes", "not TOML"),
        ('likd = "Yes"', "Did you mean 'liked'"),
        ("liked = 1", "text in quotes"),
        ('liked = "Tried and disliked"', "same wording"),
        ('round_heading = "{n}"', "can't fill in n"),
        ('language = "German"', "tag such as de"),
        ('direction = "up"', "ltr, rtl"),
    ],
)
def test_bad_wording(line, cause, tmp_path):
    (tmp_path / "words.toml").write_text(line)
    with pytest.raises(InputError, match=cause):
        checked_wording(read_wording(tmp_path / "words.toml"))


@pytest.mark.slow
def test_an_edited_printout_changes_only_what_was_edited(open_study, tmp_path, monkeypatch):
    monkeypatch.setattr("icf_gym.study.survey.is_about_movies", lambda ratings: True)
    (tmp_path / "words.toml").write_text(run_command("study", "wording").stdout.replace("Thank you", "Ta"))
    edited, usual = open_study(wording=read_wording(tmp_path / "words.toml")), open_study("usual.sqlite")
    assert edited.wording["liked"] == "Seen and liked"
    assert {name for name in usual.wording if usual.wording[name] != edited.wording[name]} == {
        "thanks_heading",
        "full",
    }


def test_another_language_needs_its_own_consent_text(open_study):
    with pytest.raises(InputError, match="--consent"):
        open_study(wording={"language": "de"})
    assert open_study(wording={"language": "de"}, consent="Ja?").wording["language"] == "de"
