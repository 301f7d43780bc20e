"""The live survey of VOI 3.2: people answer rounds of recommendations, each from one of several agents."""

from icf_gym.study.export import export_answers
from icf_gym.study.report import StudyReport
from icf_gym.study.survey import Limits, Study

__all__ = ["Limits", "Study", "StudyReport", "export_answers"]
