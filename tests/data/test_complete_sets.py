"""Jester and KuaiRec, in which test users have answered for all, or nearly all, items."""

import shutil
import zipfile

import gymnasium as gym
import numpy as np
import pytest
from rebuilt import jester_zip, kuairec_from_likes, kuairec_zip

import icf_gym
from icf_gym import InputError, load_ratings

WATCHED = """user_id,video_id,play_duration,video_duration,time,date,timestamp,watch_ratio
14,103,1999,1000,2020-07-05 05:27:48.378,20200705.0,1593898068.378,1.999
14,109,2000,1000,,,,2.0
19,103,571000,1000,2020-07-05 05:28:00.057,20200705.0,1593898080.057,571.0
19,109,0,1000,2020-07-05 05:29:09.479,20200705.0,1593898149.479,0.0
"""
TAGS = 'video_id,feat\n7,[1]\n103,[12]\n109,"[5, 18]"\n'


def write_jester(folder, *numbers):
    users = {1: [{1: -10, 100: 5}, {2: 0}], 2: [{17: 4.99}], 3: [{1: 10}]}
    for number in numbers:
        (folder / f"jester_dataset_1_{number}.zip").write_bytes(jester_zip(number, *users[number]))


@pytest.mark.parametrize("unpacked", [False, True])
def test_jester_numbers_users_through_its_files(tmp_path, unpacked):
    write_jester(tmp_path, 1, 2, 3)
    if unpacked:
        for archive in list(tmp_path.iterdir()):
            shutil.unpack_archive(archive, tmp_path)
    ratings = load_ratings(tmp_path)
    expected = [[1, 1, -10], [1, 100, 5], [2, 2, 0], [3, 17, 4.99], [4, 1, 10]]
    assert ratings.to_frame().to_numpy().tolist() == expected
    assert ratings.scale.is_hit(ratings.values).tolist() == [False, True, False, False, True]
    assert ratings.catalogue.titles == ("Joke 1", "Joke 2", "Joke 17", "Joke 100")
    assert ratings.timestamps is None and not ratings.catalogue.genre_names


def test_jester_needs_all_three_files_as_published(tmp_path):
    write_jester(tmp_path, 1, 3)
    with pytest.raises(InputError, match="needs one each of jester_dataset_1_1"):
        load_ratings(tmp_path)
    for second in (jester_zip(2, {1: 3}, n_jokes=99), jester_zip(2, {1: "good"})):
        (tmp_path / "jester_dataset_1_2.zip").write_bytes(second)
        with pytest.raises(InputError, match=r"jester-data-2\.xls should have 101 numbers"):
            load_ratings(tmp_path)


@pytest.mark.slow
@pytest.mark.realdata("jester")
def test_jester_check_values():
    assert len(load_ratings("jester")) == 4_136_360
    env = gym.make("ICF-Jester-v0", users="test").unwrapped
    assert env.user_ids[:5].tolist() == [45604, 21182, 44468, 819, 99]
    assert len(env.user_ids) + len(env.task.eligible_users) == 14_116
    summary = icf_gym.compare(["pop", "most-liked"], "ICF-Jester-v0").summary([10, 20], "hits")
    np.testing.assert_allclose(summary["mean"], [1.4175, 5.538, 4.132, 7.516], atol=1e-9)


@pytest.mark.parametrize("form", ["KuaiRec.zip", "kuairec/KuaiRec.zip", "KuaiRec 2.0"])
def test_kuairec_is_likes_with_tags_and_times(form, tmp_path, monkeypatch):
    archive = tmp_path / (form if form.endswith(".zip") else "elsewhere.zip")
    archive.parent.mkdir(exist_ok=True)
    archive.write_bytes(kuairec_zip(WATCHED, TAGS))
    if not form.endswith(".zip"):
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(tmp_path)
    monkeypatch.setenv("ICF_GYM_DATA", str(tmp_path))
    ratings = load_ratings("kuairec")
    assert ratings.values.tolist() == [0, 1, 1, 0]
    assert ratings.scale.is_hit(ratings.values).tolist() == [False, True, True, False]
    assert ratings.catalogue.genres == (("12",), ("18", "5"))
    np.testing.assert_array_equal(
        ratings.timestamps, [1593898068.378, np.nan, 1593898080.057, 1593898149.479]
    )


def test_a_watch_ratio_must_be_a_number_or_empty(tmp_path):
    file = tmp_path / "small_matrix.csv"
    file.write_text(WATCHED.replace(",571.0", ","))
    assert load_ratings(file).values.tolist() == [0, 1, 0]
    file.write_text(WATCHED.replace(",571.0", ",long"))
    with pytest.raises(InputError, match="line 4: the watch ratio 'long'"):
        load_ratings(file)


def test_other_files_with_kuairecs_names_are_read_as_usual(tmp_path):
    (tmp_path / "small_matrix.csv").write_text("user,item,rating\n1,1,5\n1,2,3\n")
    (tmp_path / "item_categories.csv").write_text("item,genres\n1,Toys\n")
    ratings = load_ratings(tmp_path / "small_matrix.csv", items=tmp_path / "item_categories.csv")
    assert ratings.values.tolist() == [5, 3] and ratings.catalogue.genre_names == ("Toys",)


@pytest.mark.slow
@pytest.mark.realdata("samples")
def test_kuairec_rebuilt_from_its_likes(data_folder, tmp_path, monkeypatch):
    (tmp_path / "KuaiRec.zip").write_bytes(kuairec_from_likes(data_folder / "samples"))
    monkeypatch.setenv("ICF_GYM_DATA", str(tmp_path))
    ratings = load_ratings("kuairec")
    assert (ratings.n_users, ratings.n_items, ratings.item_likes.sum()) == (1_411, 3_327, 216_147)
    summary = icf_gym.compare(["most-liked"], "ICF-KuaiRec-v0").summary([120], "hits")
    assert summary["mean"].item() == pytest.approx(33.2, abs=0.1)
