"""An error carries its remedies as data, and each is followed here."""

import pickle
from inspect import signature

import pandas as pd
import pytest

import icf_gym
from data.asking import command, commands_in, refusal
from helpers import RATINGS, SMALL
from icf_gym.errors import ImportRemedy, InputError, MissingDataError, Remedy, SettingsError
from icf_gym.keywords import KEYWORDS, ReadingKeywords, keywords_of


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (InputError("No.", Remedy("If so", keep="mean", unrated=0)), "If so, pass keep='mean', unrated=0."),
        (MissingDataError("No.", ImportRemedy("If so", module="mine")), "If so, import mine first."),
        (SettingsError("No.", {"horizon": 3}), "These settings work. To use them, pass horizon=3."),
    ],
)
def test_remedies_survive_pickling_and_a_prefix(error, advice):
    sent = pickle.loads(pickle.dumps(error.prefixed("Well. ")))
    assert (type(sent), str(sent), error.cause) == (type(error), f"Well. No. {advice}", "No.")
    assert sent.remedies[0].keywords == error.remedies[0].keywords


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("user,item,rating\n1,caf\xe9,1\n2,b,5\n", {"encoding": "utf-8"}),
        ("user,item,rating\n1,1,1\n2,1,5\n", {"rating_scale": (10, 20)}),
        ("user,item,rating\n1,1,good\n2,1,bad\n", {"values": {"good": 1}}),
        ("user,item,rating,date\n1,1,5,01/02/2020\n1,1,1,02/01/2020\n", {}),
        ("user,items\n1,a\n2,b\n", {}),
        ("a,1,2\nb,1\nc,3,1\nd,1,2,3\n", {"layout": "matrix"}),
        ('user,item,"it\'s, so"\n1,1,1\n2,1,5\n', {}),
    ],
)
def test_the_first_remedy_reads_the_file(content, options, tmp_path):
    path = tmp_path / "my shop.csv"
    path.write_bytes(content.encode("cp1252"))
    first = refusal(path, **options).remedies[0]
    assert len(icf_gym.load_ratings(path, **options | first.keywords))


def test_ratings_that_are_read_already_and_arrays():
    assert refusal("synthetic", keep="mean").remedies[0].keywords == {"keep": None}
    assert refusal(pd.DataFrame([[1, 5], [5, 1]]).to_numpy()).remedies[0].keywords == {"layout": "matrix"}


def test_drift_without_genres():
    keywords = SMALL | {"dataset": icf_gym.load_ratings(RATINGS.to_frame()), "split": "drift"}
    with pytest.raises(InputError, match="needs genres") as caught:
        icf_gym.compare(["pop"], **keywords)
    assert icf_gym.compare(["pop"], **keywords | caught.value.remedies[0].keywords).runs


def test_a_file_that_exists_already(tmp_path):
    path = tmp_path / "taken"
    for made in (icf_gym.compare(["pop"], **SMALL), icf_gym.fit("pop", RATINGS)):
        path.write_text("something else")
        with pytest.raises(InputError) as caught:
            made.save(path)
        made.save(path, **caught.value.remedies[0].keywords)
        assert path.read_bytes() != b"something else"


def test_an_offered_option_takes_the_place_of_one_given(tmp_path):
    path = tmp_path / "shop.csv"
    path.write_text("user,item,rating\n1,1,1\n2,1,5\n")
    printed = command("data", "describe", "--rating-scale", "8,9", "--rating-scale=6,7", "--", path)
    assert commands_in(printed) == [["data", "describe", "--rating-scale", "1,5", "--", str(path)]]


def test_an_option_that_the_command_lacks_is_not_offered(monkeypatch):
    def refuse(*_, **__):
        raise SettingsError("No.", {"horizon": 3})

    monkeypatch.setattr("icf_gym.data.load.load_ratings", refuse)
    printed = command("data", "describe", "shop.csv")
    assert "horizon=3" in printed and not commands_in(printed)


def test_declared_keywords_reach_the_commands_and_load_ratings():
    shown = command("compare", "--help").split()
    assert all(f"--{name.replace('_', '-')}" in shown for name in KEYWORDS)
    assert keywords_of(ReadingKeywords).keys() <= signature(icf_gym.load_ratings).parameters.keys()
