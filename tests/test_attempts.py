"""No attempt to win a column of the scorecard without its skill beats its control."""

import pytest

import icf_gym
from attempts import ATTEMPTS

DATA = {"jester": "jester", "retail": "online-retail", "timeline": "ml-latest-small"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "column", [pytest.param(name, marks=pytest.mark.realdata(DATA.get(name, "ml-100k"))) for name in ATTEMPTS]
)
def test_no_attempt_beats_the_control_and_auto_does(column):
    card = icf_gym.scorecard(ATTEMPTS[column], tasks=[column], published=True)
    table = card.table.set_index("agent")
    winners = [name for name in ATTEMPTS[column] if table.loc[name, "beats_control"]]
    assert table.loc["auto", "beats_control"]
    assert winners == []
