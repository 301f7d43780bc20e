"""The live survey of VOI 3.2: people answer rounds of recommendations, each from one of several agents."""

from icf_gym.study.design import Limits, Recruiting
from icf_gym.study.export import export_answers
from icf_gym.study.participants import remove_participant
from icf_gym.study.report import StudyReport
from icf_gym.study.survey import Study

__all__ = ["Limits", "Recruiting", "Study", "StudyReport", "export_answers", "remove_participant"]
