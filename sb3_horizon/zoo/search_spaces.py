"""What the zoo's ``-optimize`` searches.

A trial's parameters turn into arguments with nothing else at hand, since ``--trial-id`` has only those. So they
include the number of environments. None touches the policy or a switch, so those stay as the config has them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from optuna import Trial

Parameters = dict[str, Any]


def suggest_c51(trial: Trial) -> None:
    _suggest_q_learning(trial)
    trial.suggest_float("exploration_fraction", 0.01, 0.5, log=True)
    trial.suggest_float("exploration_final_eps", 0.001, 0.1, log=True)


def suggest_rainbow(trial: Trial) -> None:
    _suggest_q_learning(trial)
    trial.suggest_float("noise_std", 0.02, 1.0, log=True)
    trial.suggest_float("priority_alpha", 0.2, 0.8)


def suggest_hdqn(trial: Trial) -> None:
    _suggest_q_learning(trial, smallest_batch_pow=6)  # room for a few whole sequences
    trial.suggest_float("noise_std", 0.01, 0.3, log=True)
    trial.suggest_float("priority_alpha", 0.2, 0.9)
    trial.suggest_int("sequence_length", 4, 40, log=True)
    trial.suggest_float("burn_in_share", 0.0, 0.5)


def _suggest_q_learning(trial: Trial, smallest_batch_pow: int = 5) -> None:
    trial.suggest_float("learning_rate", 2e-5, 3e-3, log=True)
    trial.suggest_float("one_minus_gamma", 1e-3, 0.1, log=True)
    trial.suggest_int("n_steps", 1, 5)
    trial.suggest_int("batch_size_pow", smallest_batch_pow, 8)
    trial.suggest_int("replay_ratio_pow", 1, 4)  # trained transitions for each collected one
    trial.suggest_int("target_update_interval", 100, 10_000, log=True)


def convert_q_learning(parameters: Parameters) -> Parameters:
    arguments = dict(parameters)
    n_envs, batch_size = arguments.pop("n_envs"), 2 ** arguments.pop("batch_size_pow")
    transitions_per_update = batch_size // 2 ** arguments.pop("replay_ratio_pow")
    arguments["gamma"] = 1 - arguments.pop("one_minus_gamma")
    arguments["batch_size"] = batch_size
    arguments["train_freq"] = max(round(transitions_per_update / n_envs), 1)
    arguments["gradient_steps"] = max(round(n_envs / transitions_per_update), 1)
    if "burn_in_share" in arguments:
        arguments["burn_in"] = int(arguments.pop("burn_in_share") * arguments["sequence_length"])
    return arguments


def suggest_rnd_ppo(trial: Trial) -> None:
    trial.suggest_float("learning_rate", 2e-5, 2e-3, log=True)
    trial.suggest_float("one_minus_gamma", 5e-4, 0.05, log=True)
    trial.suggest_float("gae_lambda", 0.8, 0.99)
    trial.suggest_int("n_steps_pow", 6, 10)
    trial.suggest_int("n_minibatches_pow", 1, 4)
    trial.suggest_int("n_epochs", 2, 10)
    trial.suggest_float("clip_range", 0.1, 0.3)
    trial.suggest_float("ent_coef", 1e-5, 0.05, log=True)
    trial.suggest_float("intrinsic_coef", 0.003, 3.0, log=True)
    trial.suggest_float("one_minus_intrinsic_gamma", 0.005, 0.1, log=True)
    trial.suggest_float("rnd_learning_rate", 1e-5, 1e-3, log=True)


def convert_rnd_ppo(parameters: Parameters) -> Parameters:
    arguments = dict(parameters)
    n_steps = arguments["n_steps"] = 2 ** arguments.pop("n_steps_pow")
    arguments["batch_size"] = n_steps * arguments.pop("n_envs") // 2 ** arguments.pop("n_minibatches_pow")
    arguments["gamma"] = 1 - arguments.pop("one_minus_gamma")
    arguments["intrinsic_gamma"] = 1 - arguments.pop("one_minus_intrinsic_gamma")
    return arguments


@dataclass(frozen=True)
class SearchSpace:
    """How to suggest a trial's parameters, and how to turn those into an algorithm's arguments."""

    suggest: Callable[[Trial], None]
    convert: Callable[[Parameters], Parameters]

    def sample(self, trial: Trial, n_envs: int) -> Parameters:
        trial.suggest_int("n_envs", n_envs, n_envs)
        self.suggest(trial)
        arguments = self.convert(trial.params)
        for name in arguments.keys() - trial.params.keys():
            trial.set_user_attr(name, arguments[name])  # the zoo prints these with the best trial
        return arguments

    def sample_for_zoo(self, trial: Trial, n_actions: int, n_envs: int, additional_args: Parameters) -> Parameters:
        return self.sample(trial, n_envs)

    def convert_for_zoo(self, sampled_params: Parameters) -> Parameters:
        """The entries of a config that repeats a trial."""
        return self.convert(sampled_params) | {"n_envs": sampled_params["n_envs"]}


SEARCH_SPACES = {
    "c51": SearchSpace(suggest_c51, convert_q_learning),
    "rainbow": SearchSpace(suggest_rainbow, convert_q_learning),
    "hdqn": SearchSpace(suggest_hdqn, convert_q_learning),
    "rnd_ppo": SearchSpace(suggest_rnd_ppo, convert_rnd_ppo),
}
