import gymnasium as gym
import pytest

from icf_gym import InputError, load_ratings
from icf_gym.data.known import KNOWN_SETS

SAMPLES = {
    "ml-100k": (100_000, 1, 5),
    "ml-latest-small": (100_836, 0.5, 5),
    "samples/ml-1m": (50_440, 1, 5),
    "samples/recbole": (100_000, 1, 5),
    "samples/eachmovie": (7_295, 0, 1),
    "samples/eachmovie-heavy-users.csv.gz": (1_009_402, 1, 6),
    "samples/netflix": (20_352, 1, 5),
    "samples/netflix-kaggle": (20_352, 1, 5),
}
LAYOUTS = {
    "100K": {"u.data": "7\t2\t4\t100\n", "u.item": "2|Café (1990)|||url|0|1" + "|0" * 17 + "\n"},
    "1M": {"ratings.dat": "7::2::4::100\n", "movies.dat": "2::Café (1990)::Action\n"},
    "CSV": {
        "ratings.csv": "userId,movieId,rating,timestamp\n7,2,4.0,100\n",
        "movies.csv": "movieId,title,genres\n2,Café (1990),Action\n",
        "tags.csv": "userId,movieId,tag,timestamp\n7,2,good,100\n",
    },
    "RecBole": {
        "a.inter": "user_id:token\titem_id:token\trating:float\n7\t2\t4\n",
        "a.item": "item_id:token\tmovie_title:token_seq\trelease_year:token\tclass:token_seq\n"
        "2\tCafé\t1990\tAction\n",
    },
    "Netflix": {"training_set/mv_0000002.txt": "2:\n7,4,2005-09-06\n", "movie_titles.txt": "2,1990,Café\n"},
    "Kaggle": {"combined_data_1.txt": "2:\n7,4,2005-09-06\n", "movie_titles.csv": "2,1990,Café\n"},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", [pytest.param(name, marks=pytest.mark.realdata(name)) for name in SAMPLES])
def test_real_samples(name, data_folder):
    ratings = load_ratings(data_folder / name)
    assert (len(ratings), ratings.scale.low, ratings.scale.high) == SAMPLES[name]


@pytest.mark.realdata("ml-100k", "samples")
def test_every_layout_of_a_set_gives_the_same_ratings(data_folder):
    assert load_ratings("ml-100k") == load_ratings(data_folder / "samples/recbole")
    assert load_ratings(data_folder / "samples/netflix") == load_ratings(
        data_folder / "samples/netflix-kaggle"
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout, tmp_path):
    for name, content in LAYOUTS[layout].items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content, "latin-1")
    ratings = load_ratings(tmp_path)
    assert ratings.to_frame().iloc[:, :3].to_numpy().tolist() == [[7, 2, 4]]
    assert ratings.catalogue.titles == ("Café (1990)",)
    assert ratings.catalogue.genres == ((() if layout in ("Netflix", "Kaggle") else ("Action",)),)


def test_jesters_pinned_mirror_comes_first():
    for mirror, site in KNOWN_SETS["jester"].downloads:
        assert "githubusercontent" in mirror.location and "berkeley.edu" in site.location


def test_terms_tell_whether_a_set_may_be_passed_on():
    assert "may pass this set on" in KNOWN_SETS["ml-latest-small"].terms
    assert "or pass it on without their permission" in KNOWN_SETS["ml-100k"].terms


def test_eachmovie_keeps_its_sounds_awful_votes(tmp_path, monkeypatch):
    (tmp_path / "eachmovie").mkdir()
    votes = "1\t1\t0.80\t1.00\t3/4/96 10:00:00\n1\t2\t0.00\t0.20\t4/3/96 10:00:00\n"
    (tmp_path / "eachmovie/Vote.txt").write_text(votes)
    monkeypatch.setenv("ICF_GYM_DATA", str(tmp_path))
    ratings = load_ratings("eachmovie")
    assert ratings.scale.is_hit(ratings.values).tolist() == [True, False]
    assert ratings.timestamps[1] - ratings.timestamps[0] == 30 * 86_400


@pytest.mark.parametrize(
    ("name", "file"), [("ICF-EachMovie-Drift-v0", "Vote.txt"), ("ICF-Netflix-v0", "training_set")]
)
def test_a_missing_set_names_the_files_to_supply(name, file, monkeypatch):
    monkeypatch.delenv("ICF_GYM_DATA", raising=False)
    with pytest.raises(InputError, match=f"ICF_GYM_DATA.*{file}"):
        gym.make(name)
