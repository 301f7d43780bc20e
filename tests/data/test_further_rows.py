"""What serving needs of a source: the keywords for more of its rows, and the items that nobody has rated."""

import json

import numpy as np
import pandas as pd
import pytest

from icf_gym import load_ratings

LOG = pd.DataFrame(
    {
        "buyer": [1, 1, 1, 2, 2, 1],
        "product": [2, 10, 2, 10, 30, 30],
        "event": ["view", "view", "Buy", "buy", "spam", "view"],
        "ts": 1_700_000_000 + np.arange(6),
    }
)
KEYWORDS = {"columns": {"user": "buyer"}, "values": {"view": np.int64(1), "buy": 5}, "unrated": {"spam"}}


def test_the_keywords_read_the_log_again_and_come_from_the_cache(tmp_path):
    LOG.to_csv(tmp_path / "log.csv", index=False)
    for source in (LOG, tmp_path / "log.csv", tmp_path / "log.csv"):
        ratings = load_ratings(source, **KEYWORDS)
        keywords = json.loads(json.dumps(ratings.reading.keywords))
        assert keywords == {
            "columns": {"user": "buyer", "item": "product", "rating": "event", "timestamp": "ts"},
            "values": {"view": 1, "buy": 5},
            "unrated": ["spam"],
        }
        assert load_ratings(LOG, **keywords).events == ratings.events


@pytest.mark.parametrize("unsold", [[5, 99], [5, "gift"]])
def test_listed_items_give_the_catalogue_that_rating_them_would(unsold):
    items = pd.DataFrame({"item": [2, 10, *unsold, None], "title": list("abcde"), "genres": list("xyxzw")})
    ratings = load_ratings(LOG, items=items, **KEYWORDS)
    wider = ratings.with_listed_items()
    sales = pd.DataFrame({"buyer": 3, "product": unsold, "event": "buy", "ts": 1_700_000_009})
    sold = load_ratings(pd.concat([LOG, sales]), items=items, **KEYWORDS)
    assert ratings.item_ids.tolist() == [2, 10, 30]
    assert wider.catalogue.to_json() == sold.catalogue.to_json()
    assert wider == sold.of_users([0, 1])
    assert wider.events == sold.of_users([0, 1]).events
    assert wider.with_listed_items() is wider
