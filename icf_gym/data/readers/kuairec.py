"""KuaiRec's small matrix. As in its authors' demo, a video is liked if it played for twice its length."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from icf_gym.data.readers.archives import File
from icf_gym.data.readers.columns import RATINGS
from icf_gym.data.readers.formats import file_table
from icf_gym.data.readers.table import Batch, Table, as_numbers, as_text, is_blank

WATCH_RATIO = "watch_ratio"
_COLUMNS = {"user": "user_id", "item": "video_id", "rating": WATCH_RATIO, "timestamp": "timestamp"}
_LIKED_FROM = 2


def kuairec_table(file: File) -> Table:
    table = file_table(file, RATINGS.choosing(_COLUMNS))
    columns = {**table.columns, "rating": f"{WATCH_RATIO} >= {_LIKED_FROM}"}
    return table._replace(columns=columns, batches=map(_as_likes, table.batches))


def _as_likes(batch: Batch) -> Batch:
    text = as_text(batch.columns["rating"])
    ratios, is_empty = as_numbers(text), is_blank(text)
    if (wrong := np.isnan(ratios) & ~is_empty).any():
        raise batch.error(wrong, "rating", "the watch ratio {} is not a number. Correct it or empty it.")
    likes = pa.array((ratios >= _LIKED_FROM).astype(np.int8), mask=is_empty)
    return replace(batch, columns={**batch.columns, "rating": likes})
