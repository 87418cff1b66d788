"""Plugging our search spaces into the zoo, and mending what its studies would get wrong for our algorithms."""

import functools
from typing import Any

from rl_zoo3 import exp_manager
from rl_zoo3.callbacks import TrialEvalCallback
from rl_zoo3.hyperparams_opt import HYPERPARAMS_CONVERTER, HYPERPARAMS_SAMPLER

from sb3_horizon.zoo.configs import as_list
from sb3_horizon.zoo.search_spaces import SEARCH_SPACES

EVALUATIONS_IN_AN_EPISODE_BUDGET = 5  # the zoo's default follows n_timesteps, which is then only a ceiling


class BudgetedTrialEvalCallback(TrialEvalCallback):
    """Spreads a trial's evaluations over its budget in episodes, if it has one, so that the last comes at its end."""

    def _on_training_start(self) -> None:
        self.calls_per_evaluation = self.eval_freq
        self.n_evaluations = max(self.model._total_timesteps // (self.eval_freq * self.model.n_envs), 1)

    def _on_step(self) -> bool:
        if budget := getattr(self.model, "_total_episodes", None):
            episodes = self.model._episode_num + self.locals["dones"].sum()
            n_due = max(self.n_evaluations * episodes // budget, self.n_calls // self.calls_per_evaluation)
            self.eval_freq = int(n_due > self.eval_idx)  # now, or not now
        return super()._on_step()


class TrialId(int):
    """The zoo tests ``--trial-id`` for truth, and so would ignore trial 0 without a word."""

    def __bool__(self) -> bool:
        return True


def _is_checkpoints(entry: str | dict[str, Any]) -> bool:
    name = next(iter(entry)) if isinstance(entry, dict) else entry
    return isinstance(name, str) and name.startswith("sb3_horizon.") and name.endswith(".Checkpoints")


def register_tuning() -> None:
    for algo, space in SEARCH_SPACES.items():
        HYPERPARAMS_SAMPLER[algo], HYPERPARAMS_CONVERTER[algo] = space.sample_for_zoo, space.convert_for_zoo
    exp_manager.TrialEvalCallback = BudgetedTrialEvalCallback  # type: ignore[misc]
    _prepare_studies(exp_manager.ExperimentManager)


def _prepare_studies(manager_class: Any) -> None:
    read = manager_class.read_hyperparameters

    @functools.wraps(read)
    def read_for_tuning(manager: Any) -> Any:
        if manager.algo in SEARCH_SPACES and manager.trial_id is not None:
            manager.trial_id = TrialId(manager.trial_id)
        hyperparams, saved = read(manager)
        if hyperparams.get("n_episodes") and manager.n_evaluations is None:
            manager.n_evaluations = EVALUATIONS_IN_AN_EPISODE_BUDGET
        if manager.optimize_hyperparameters and (callbacks := hyperparams.get("callback")):  # trials are not resumed
            hyperparams["callback"] = [each for each in as_list(callbacks) if not _is_checkpoints(each)]
        return hyperparams, saved

    manager_class.read_hyperparameters = read_for_tuning
