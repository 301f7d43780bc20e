"""`hide_ids`: the items in a shuffled order and without their ids, which can tell how popular they are."""

from dataclasses import dataclass, replace

import numpy as np

from icf_gym.data.catalogue import Catalogue
from icf_gym.data.ids import id_array
from icf_gym.data.ratings import Ratings


@dataclass(frozen=True, eq=False)
class Disguise:
    source: Ratings
    """The ratings as they were read."""
    seed: int

    @property
    def order(self) -> np.ndarray:
        """For each action, the item's place in the source. It is a stream apart from the split's."""
        return np.random.RandomState([self.seed, 1]).permutation(self.source.n_items)

    def ratings(self) -> Ratings:
        real, order = self.source.catalogue, self.order.tolist()
        labels = list(real.index)
        ids = [f"hidden-{self.seed}-{action}" for action in range(len(order))]
        # An item with no title has its id for one.
        titles = (
            alias if real.titles[at] == labels[at] else real.titles[at]
            for at, alias in zip(order, ids, strict=True)
        )
        catalogue = Catalogue(id_array(ids), tuple(titles), tuple(real.genres[at] for at in order))
        source, places = self.source, np.argsort(order).astype(np.int32)
        repeats = source.repeats and source.events.renumbered(places)
        features = source.item_features.of(real.ids[order]).renamed(ids)
        hidden = replace(source, catalogue=catalogue, listed={}, item_features=features)
        return replace(hidden, repeats=repeats, **source.renumbered(places))
