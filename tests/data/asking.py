"""For tests of what a source reads as, or asks."""

import numpy as np
import pandas as pd
import pytest

from icf_gym import InputError, load_ratings


def bare(rows):
    return pd.DataFrame(np.array(rows, object)).infer_objects()


def rows_of(ratings):
    return [tuple(row) for row in ratings.to_frame().to_numpy().tolist()]


def save(frame, path):
    frame.to_csv(path, index=False, header=not isinstance(frame.columns, pd.RangeIndex))
    return path


def question(source, **options):
    with pytest.raises(InputError) as asked:
        load_ratings(source, **options)
    return str(asked.value)
