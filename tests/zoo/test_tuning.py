import sys

import optuna
import pytest
from rl_zoo3.train import train
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon.zoo import register
from sb3_horizon.zoo.configs import ALGORITHMS
from sb3_horizon.zoo.search_spaces import SEARCH_SPACES


class Extremes(optuna.samplers.RandomSampler):
    """Draws only the corners of a space, where invalid combinations would be."""

    def sample_independent(self, study, trial, name, distribution):
        return self._rng.rng.choice([distribution.low, distribution.high]).item()


@pytest.mark.filterwarnings("error:You have specified a mini-batch")  # PPO warns of a truncated minibatch
@pytest.mark.parametrize("algo", ALGORITHMS)
@pytest.mark.parametrize("n_envs", [1, 7, 64])
def test_no_sampled_combination_is_invalid_or_touches_the_policy(algo, n_envs):
    study, env = optuna.create_study(sampler=Extremes(seed=n_envs)), make_vec_env("CartPole-v1", n_envs)
    for _ in range(12):
        trial = study.ask()
        arguments = SEARCH_SPACES[algo].sample(trial, n_envs)
        assert arguments == SEARCH_SPACES[algo].convert(trial.params)
        assert not arguments.keys() & {"policy", "policy_kwargs", "n_envs"}
        ALGORITHMS[algo]("MlpPolicy", env, **arguments)


@pytest.mark.parametrize(("n_envs", "train_freq", "gradient_steps"), [(1, 16, 1), (16, 1, 1), (64, 1, 4)])
def test_the_replay_ratio_holds_for_any_number_of_environments(n_envs, train_freq, gradient_steps):
    parameters = {"batch_size_pow": 7, "replay_ratio_pow": 3, "one_minus_gamma": 0.5}
    assert SEARCH_SPACES["rainbow"].convert(parameters | {"n_envs": n_envs}) == {
        "batch_size": 128,
        "gamma": 0.5,
        "train_freq": train_freq,
        "gradient_steps": gradient_steps,
    }


@pytest.fixture
def study(tmp_path, monkeypatch):
    def run(*arguments):
        storage = f"sqlite:///{tmp_path}/study.db"
        options = ["-optimize", "--storage", storage, "--study-name", "test", "--seed", "0", "--no-optim-plots"]
        monkeypatch.setattr(sys, "argv", ["train", *options, *arguments])
        train()
        return optuna.load_study(study_name="test", storage=storage).trials

    monkeypatch.chdir(tmp_path)
    register()
    return run


@pytest.mark.parametrize(("options", "n_evaluations"), [([], 5), (["--n-evaluations", "3"], 3)])
def test_a_trial_budgeted_in_episodes_is_evaluated_up_to_its_end(study, options, n_evaluations):
    game = ["--algo", "c51", "--env", "sb3_horizon/2048-v0", "--eval-episodes", "1"]
    (trial,) = study(*game, *options, "--n-trials", "1", "-params", "n_episodes:15", "n_envs:2")
    assert list(trial.intermediate_values) == list(range(1, n_evaluations + 1))
    assert trial.value == trial.intermediate_values[n_evaluations] > 0


def test_poor_trials_are_pruned(study):
    pruning = ["--pruner", "halving", "--n-evaluations", "4", "--n-trials", "12"]
    trials = study("--algo", "hdqn", "--env", "CartPole-v1", "-n", "160", *pruning, "-params", "n_envs:1")
    assert {trial.state.name for trial in trials} == {"COMPLETE", "PRUNED"}
    assert all(trial.intermediate_values for trial in trials)  # none was pruned for an error
