"""Files in the published layouts of Jester and KuaiRec."""

import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.csv


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def jester_zip(number, *users, n_jokes=100):
    """Each user is a dict from joke to rating. The sheet is an xlsx, which openpyxl can write."""
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for ratings in users:
        book.active.append([len(ratings), *(ratings.get(joke, 99) for joke in range(1, n_jokes + 1))])
    book.save(buffer)
    return zipped({f"jester-data-{number}.xls": buffer.getvalue()})


def kuairec_zip(small_matrix, item_categories):
    tables = {
        "big_matrix.csv": b"\x1f\x8b a damaged gzip, so opening this is an error",
        "small_matrix.csv": small_matrix,
        "item_categories.csv": item_categories,
        "user_features.csv": "user_id,follow_user_num\n14,3\n",
    }
    return zipped({f"KuaiRec 2.0/data/{name}": content for name, content in tables.items()})


def kuairec_from_likes(samples):
    """Every user with every video. The likes get a watch ratio of 2.5 and the rest 0.5; times are made up."""
    likes, tags = pd.read_csv(samples / "kuairec-likes.csv.gz"), samples / "kuairec-tags.csv"
    users, videos = np.unique(likes.user_id), np.unique(pd.read_csv(tags).video_id)
    ratios = np.full((len(users), len(videos)), 0.5)
    ratios[users.searchsorted(likes.user_id), videos.searchsorted(likes.video_id)] = 2.5
    rows = np.arange(ratios.size)
    seconds, undated = 1_593_900_000 + rows % len(videos) * 60, rows % 25 == 24
    columns = {
        "user_id": np.repeat(users, len(videos)),
        "video_id": np.tile(videos, len(users)),
        "play_duration": (6000 * ratios.ravel()).astype(int),
        "video_duration": np.full(ratios.size, 6000),
        "time": pa.array(seconds, pa.timestamp("s"), mask=undated),
        "date": pa.array(np.full(ratios.size, 20200705), mask=undated),
        "timestamp": pa.array(seconds + 0.25, mask=undated),
        "watch_ratio": ratios.ravel(),
    }
    text = io.BytesIO()
    text.write(",".join(columns).encode() + b"\n")
    pyarrow.csv.write_csv(pa.table(columns), text, pyarrow.csv.WriteOptions(include_header=False))
    return kuairec_zip(text.getvalue(), tags.read_bytes())
