"""Matrices, and lists of items."""

import numpy as np
import pandas as pd
import pytest

from data.asking import bare, question, rows_of
from icf_gym import load_ratings

CELLS = np.array([[5, 0, 1], [0, 3, 0], [5, 2, 4]])
PIVOT = pd.DataFrame(CELLS, pd.Index([11, 12, 14], name="user"), [101, 102, 105])
PIVOT_ROWS = [(11, 101, 5), (11, 105, 1), (12, 102, 3), (14, 101, 5), (14, 102, 2), (14, 105, 4)]
MATRICES = {
    "csv": lambda path: PIVOT.to_csv(path),
    "gaps": lambda path: PIVOT.replace(0, np.nan).to_csv(path, sep=";", decimal=","),
    "no corner": lambda path: PIVOT.rename_axis(None).to_csv(path),
    "R": lambda path: PIVOT.to_csv(path, index_label=False, sep=" "),
    "items down": lambda path: PIVOT.T.rename_axis("movieId").to_csv(path),
    "users last": lambda path: PIVOT.add_prefix("").assign(user=PIVOT.index).to_parquet(path, index=False),
    "titled": lambda path: path.write_text("Survey of 2020\n\n" + PIVOT.to_csv()),
    "sheet": lambda path: PIVOT.to_excel(path, startrow=1),
    "parquet": lambda path: PIVOT.rename(columns=str).to_parquet(path),
    "json": lambda path: PIVOT.reset_index().to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("form", MATRICES)
def test_a_labelled_matrix_keeps_its_ids(form, tmp_path):
    MATRICES[form](path := tmp_path / "pivot.xlsx")
    assert rows_of(load_ratings(path, layout="matrix", unrated=0)) == PIVOT_ROWS


@pytest.mark.slow
def test_matrices_in_memory_and_without_labels(source):
    for frame in (PIVOT, PIVOT.reset_index(), PIVOT.rename_axis(None)):
        assert rows_of(load_ratings(frame, layout="matrix", unrated=0)) == PIVOT_ROWS
    assert "layout='matrix'" in question(PIVOT)
    assert "summary" in question(PIVOT.assign(Total=PIVOT.sum(axis=1)), layout="matrix", unrated=0)
    errors = source(bare(CELLS[[1, 0, 2]]).replace(0, "#N/A"))
    assert len(load_ratings(errors, layout="matrix")) == 6
    numbered = [(0, 0, 5), (0, 2, 1), (1, 1, 3), (2, 0, 5), (2, 1, 2), (2, 2, 4)]
    assert rows_of(load_ratings(CELLS, layout="matrix", unrated=0)) == numbered
    assert (
        rows_of(load_ratings(source(bare(CELLS).replace(0, "?")), layout="matrix", unrated="?")) == numbered
    )
    assert "unrated=0" in question(source(bare(CELLS)), layout="matrix")
    unsure = source(PIVOT.rename_axis("who").reset_index())
    assert "columns={'user': 0}" in question(unsure, layout="matrix", unrated=0)
    assert rows_of(load_ratings(unsure, layout="matrix", unrated=0, columns={"user": 0})) == PIVOT_ROWS


LISTED = [(0, 7, 1), (0, 9, 1), (1, 8, 1), (3, 7, 1), (3, 8, 1), (3, 200, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        "0 7 9\n1 8\n2\n3 8 200 7\n",
        "0,7,9,\n1,8,,\n3,8,200,7\n",
        "user\titems\n0\t7 9\n1\t8\n3\t8 200 7\n",
        'user,items\n0,"[7, 9]"\n1,[8]\n3,"[8, 200, 7]"\n',
        "note,items,user\nnew,7|9,0\n,8,1\nold,8|200|7,3\n",
        '{"items": [7, 9], "user": 0}\n{"user": 1, "items": [8]}\n{"user": 3, "items": [8, 200, 7]}\n',
    ],
)
def test_lists_of_items(text, tmp_path):
    (tmp_path / "train.txt").write_text(text)
    assert rows_of(load_ratings(tmp_path / "train.txt", layout="lists")) == LISTED
    assert "layout='lists'" in question(tmp_path / "train.txt")


def test_lists_in_a_frame():
    frame = pd.DataFrame({"user": [0, 1, 3], "items": [[7, 9], [8], [8, 200, 7]]})
    padded = pd.DataFrame([[0, 7, 9, None], [1, 8, None, None], [3, 8, 200, 7]])
    for lists in (frame, frame.set_index("user"), padded):
        assert rows_of(load_ratings(lists, layout="lists")) == LISTED
