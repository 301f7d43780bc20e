"""An error leaves no file open, or Windows would fail to delete what was unpacked, and say that instead."""

import os
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from icf_gym import InputError, load_ratings

HANDLES = Path("/proc/self/fd")
UNKNOWN = pd.DataFrame({"who": [1, 2], "what": [1, 2], "mark": [1, 2]})
TABLES = {
    "header.csv": UNKNOWN.to_csv(index=False),
    "row.csv": "user,item,rating\n1,1,1\n1,2,oops\n",
    "header.parquet": UNKNOWN.to_parquet(),
    "line.jsonl": '{"user": 1, "item": 1}\n{"user"\n',
}


@pytest.mark.skipif(not HANDLES.is_dir(), reason="only Linux lists a process's open files")
@pytest.mark.parametrize("n_copies", [1, 2])
@pytest.mark.parametrize("name", TABLES)
def test_an_error_about_a_zipped_table_leaves_nothing_open(tmp_path, name, n_copies):
    with zipfile.ZipFile(tmp_path / "shop.zip", "w") as archive:
        for number in range(n_copies):
            archive.writestr(f"{number}-{name}", TABLES[name])
    before = set(map(os.path.realpath, HANDLES.iterdir()))
    with pytest.raises(InputError) as caught:
        load_ratings(tmp_path / "shop.zip")
    opened = set(map(os.path.realpath, HANDLES.iterdir())) - before
    assert not [path for path in opened if path.endswith(("(deleted)", ".zip"))], caught.value
