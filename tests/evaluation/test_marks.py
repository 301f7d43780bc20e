import numpy as np
import pytest
from scipy.stats import ttest_rel

import icf_gym
from helpers import SMALL
from icf_gym.evaluation.tuning import _ranked


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["hits", "regret"])
def test_latex_marks_the_best_and_those_significantly_behind(metric):
    results = icf_gym.compare({"a_1": "greedy", "twin": "greedy", "[b]": "random"}, **SMALL)
    for latex in (results.to_latex(metric, 12), results.side_by_side({"x&y": results}, metric, latex=True)):
        cells = {line.split()[0]: line for line in latex.splitlines()}
        assert [agent for agent, line in cells.items() if r"\textbf" in line] == [r"a\_1", "twin"]
        assert [agent for agent, line in cells.items() if r"\dagger" in line] == ["{}[b]"]


def test_tuning_pairs_each_candidate_with_the_best():
    users = np.random.default_rng(0).normal(50, 20, (40, 1))
    values = users + np.random.default_rng(1).normal([0, 0.5], 0.3, (40, 2))
    table = _ranked([{"x": 0}, {"x": 1}], values, sign=1)
    assert table["x"].tolist() == [1, 0] and table["difference"].iloc[0] == 0
    expected = ttest_rel(*values.T).confidence_interval()
    assert table.iloc[1][["difference_low", "difference_high"]].tolist() == pytest.approx(expected)
