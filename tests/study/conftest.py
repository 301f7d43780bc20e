import pytest
from participants import DESIGN

from icf_gym.study import Study


@pytest.fixture
def open_study(tmp_path):
    opened = []

    def open_study(name="study.sqlite", **changes):
        opened.append(Study.open(tmp_path / name, **DESIGN | changes))
        return opened[-1]

    yield open_study
    for study in opened:
        study.database.close()
