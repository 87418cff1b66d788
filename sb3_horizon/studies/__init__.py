"""Evaluation, reports and studies over RL Zoo's runs: what the ``sb3-horizon`` command does."""

import importlib
from typing import TYPE_CHECKING, Any

from sb3_horizon.studies.report import report
from sb3_horizon.studies.runs import Run

if TYPE_CHECKING:
    from sb3_horizon.studies.evaluation import Evaluation, evaluate
    from sb3_horizon.studies.study import run_study
    from sb3_horizon.studies.watching import watch

__all__ = ["Evaluation", "Run", "evaluate", "report", "run_study", "watch"]
_MODULES = {"Evaluation": "evaluation", "evaluate": "evaluation", "run_study": "study", "watch": "watching"}


def __getattr__(name: str) -> Any:
    """A report needs neither the zoo nor Optuna, and their memory is better spent on episodes."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
