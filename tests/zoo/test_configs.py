"""The zoo's training entry point on every shipped config, in this process to save the imports."""

import pkgutil
import re
from argparse import Namespace

import numpy as np
import pytest
import yaml
from rl_zoo3.exp_manager import ExperimentManager
from stable_baselines3.common.atari_wrappers import AtariWrapper, ClipRewardEnv, EpisodicLifeEnv
from stable_baselines3.common.monitor import load_results

from sb3_horizon.zoo import register
from sb3_horizon.zoo.configs import ALGORITHMS, ROOT, default_config, find_config

SHORT = ["-n", "96", "-params", "learning_starts:48", "batch_size:8", "n_envs:2", "train_freq:8"]
SHORT_PPO = ["-n", "32", "-params", "n_steps:16", "batch_size:16", "n_envs:2", "rnd_warm_up:0"]
PACKAGES = ["--gym-packages", "popgym", "sb3_horizon.games.minatar"]
STAND_INS = {"atari": "PongNoFrameskip-v4", "default": "Blackjack-v1"}  # whose observation is a tuple
ENTRIES = [(algo, key) for algo in ALGORITHMS for key in yaml.safe_load(default_config(algo).read_text())]
EXPERIMENTS = [
    (f"zoo_configs/{file.name}", env)
    for file in sorted(ROOT.glob("zoo_configs/*.yml"))
    for env in yaml.safe_load(file.read_text())
]


@pytest.mark.parametrize(("algo", "key"), ENTRIES)
def test_every_default_config_trains(zoo, algo, key):
    model, _ = zoo(algo, STAND_INS.get(key, key), *PACKAGES, *(SHORT_PPO if algo == "rnd_ppo" else SHORT))
    assert type(model) is ALGORITHMS[algo]
    assert model._n_updates > 0


@pytest.mark.parametrize(("name", "env"), EXPERIMENTS)
def test_every_shipped_experiment_trains_from_any_folder_by_the_command_that_it_gives(zoo, name, env):
    text = (ROOT / name).read_text()
    algo = re.search(rf"--algo (\w+) --env \S+ --conf-file {name}", text)[1]
    model, _ = zoo(algo, STAND_INS.get(env, env), "--conf-file", name, *(SHORT_PPO[:-1] if algo == "ppo" else SHORT))
    policy = yaml.safe_load(text)[env]["policy"]
    assert type(model.policy) is (model.policy_aliases.get(policy) or pkgutil.resolve_name(policy))
    assert model._n_updates > 0


@pytest.mark.parametrize(("options", "expected"), [({}, (400_000, 5)), ({"eval_freq": 9, "n_eval_envs": 2}, (9, 2))])
def test_a_config_thins_evaluations_unless_the_command_sets_them(zoo, options, expected):
    options = {"eval_freq": 25_000, "n_timesteps": 2_000_000} | options
    manager = ExperimentManager(Namespace(), "c51", "sb3_horizon/2048-v0", "", **options)
    arguments, *_ = manager._preprocess_hyperparams(manager.read_hyperparameters()[0])
    assert (manager.eval_freq, manager.n_eval_envs) == expected
    assert "max_evaluations" not in arguments


def test_a_config_can_return_to_an_archive(zoo, capsys):
    callback = "callback:'sb3_horizon.ReturnThenExplore'"
    zoo("rainbow", "sb3_horizon/MarioTiles-v0", "--log-interval", "1", *SHORT, callback, "env_kwargs:dict(patience=2)")
    assert re.search(r"cells +\| [1-9]", capsys.readouterr().out)


def test_a_configs_env_kwargs_reach_the_evaluation_too(zoo, tmp_path):
    config = "default: {policy: MlpPolicy, n_timesteps: 8, env_kwargs: {max_episode_steps: 3}}"
    (tmp_path / "short.yml").write_text(config)
    _, folder = zoo("c51", "Acrobot-v1", "--conf-file", "short.yml", "--eval-freq", "8")
    assert np.load(folder / "evaluations.npz")["ep_lengths"].max() == 3


def atari(algo, env_id, **arguments):
    register()
    manager = ExperimentManager(Namespace(), algo, env_id, "", verbose=0, **arguments)
    settings, manager.env_wrapper, _, _ = manager._preprocess_hyperparams(manager.read_hyperparameters()[0])
    return settings, [manager.create_envs(1, eval_env, no_log=True) for eval_env in (False, True)]


@pytest.mark.parametrize(
    ("algo", "env_id", "arguments"),
    [
        *((algo, "ALE/Pong-v5", {}) for algo in ALGORITHMS),
        ("c51", "Pong-v4", {}),
        ("c51", "PongNoFrameskip-v4", {}),
        ("rainbow", "ALE/Pong-v5", {"config": "zoo_configs/beyond_the_rainbow.yml"}),
        ("c51", "ALE/Pong-v5", {"env_kwargs": {"difficulty": 1}, "eval_env_kwargs": {"difficulty": 2}}),
        ("c51", "ALE/Pong-v5", {"hyperparams": {"env_wrapper": {AtariWrapper: {"frame_skip": 1}}}}),
    ],
)
def test_an_atari_step_is_four_frames_on_any_id(algo, env_id, arguments):
    for env in atari(algo, env_id, **arguments)[1]:
        env.reset()
        first, second = (env.step(np.zeros(1, int))[3][0]["episode_frame_number"] for _ in range(2))
        assert second - first == 4


@pytest.mark.parametrize(
    ("algo", "config", "sticky", "clips", "most_frames"),
    [
        ("rainbow", "zoo_configs/beyond_the_rainbow.yml", 0.25, True, 108_000),
        ("hdqn", None, 0, False, 108_000),
        ("rnd_ppo", None, 0.25, True, 4 * 4500),
    ],
)
def test_atari_configs_make_the_game_of_their_sources(algo, config, sticky, clips, most_frames):
    settings, (env, _) = atari(algo, "BreakoutNoFrameskip-v4", config=config, env_kwargs={"difficulty": 1})
    (emulator,) = env.get_attr("ale")
    assert emulator.getFloat("repeat_action_probability") == sticky
    assert emulator.getInt("max_num_frames_per_episode") == most_frames
    assert [env.env_is_wrapped(each)[0] for each in (ClipRewardEnv, EpisodicLifeEnv)] == [clips, False]
    if algo == "hdqn":
        assert settings["sequence_length"] - settings["burn_in"] == 80


def test_a_misspelt_experiment_lists_the_shipped_ones():
    with pytest.raises(FileNotFoundError, match=r"ships .*2048_paper_hdqn\.yml"):
        find_config("zoo_configs/2048_papr.yml")


def test_a_users_own_config_wins_over_a_shipped_one_of_that_name(zoo, tmp_path):
    (tmp_path / "zoo_configs").mkdir()
    config = "default: {policy: MlpPolicy, n_timesteps: 200, normalize: true, frame_stack: 2, n_atoms: 7}"
    (tmp_path / "zoo_configs/2048_paper_hdqn.yml").write_text(config)
    assert zoo("rainbow", "Acrobot-v1", "--conf-file", "zoo_configs/2048_paper_hdqn.yml")[0].n_atoms == 7


def test_subprocess_environments_win_over_the_vec_env_key(zoo):
    _, folder = zoo("c51", "sb3_horizon/2048-v0", "--vec-env", "subproc", "-params", "n_envs:2", "n_episodes:2")
    assert len(list(folder.glob("*.monitor.csv"))) == 2
    assert len(load_results(folder)) >= 2
