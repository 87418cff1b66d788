"""Evaluation, reports and studies over RL Zoo's runs: what the ``sb3-horizon`` command does."""

from sb3_horizon.studies.evaluation import Evaluation, evaluate
from sb3_horizon.studies.report import report
from sb3_horizon.studies.runs import Run
from sb3_horizon.studies.study import run_study
from sb3_horizon.studies.watching import watch

__all__ = ["Evaluation", "Run", "evaluate", "report", "run_study", "watch"]
