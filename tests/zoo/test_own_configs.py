"""What users put in their configs, from training through the zoo's other scripts to our reports."""

import re
import runpy
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.envs.toy_text import TaxiEnv
from moviepy import VideoFileClip
from PIL import Image

from sb3_horizon.studies import Run, evaluate, report, watch
from tests.envs import Rota

QUICK = ["--eval-freq", "-1", "-n", "8"]
PYTHON_CONFIG = """
import gymnasium as gym
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

class Encoded(BaseFeaturesExtractor):
    def __init__(self, space, encoder):
        super().__init__(space, 3)
        self.encoder = encoder

    def forward(self, batch):
        return self.encoder(batch)

class ThreeSteps(gym.wrappers.TimeLimit):
    def __init__(self, env):
        super().__init__(env, 3)

class Idle(BaseCallback):
    def _on_step(self):
        return True

hyperparams = {"default": dict(
    policy="MlpPolicy",
    n_timesteps=8,
    normalize=True,
    env_wrapper=[ThreeSteps, {gym.wrappers.TransformReward: dict(func=lambda reward: 10 * reward)}],
    callback=[Idle()],
    policy_kwargs=dict(features_extractor_class=Encoded, features_extractor_kwargs=dict(encoder=torch.nn.Linear(4, 3))),
)}
"""


@pytest.fixture
def script(monkeypatch, capsys):
    """Runs one of the zoo's scripts on the latest run, and gives what it printed."""

    def run(name, algo, env, *arguments):
        monkeypatch.setattr(sys, "argv", ["", "--algo", algo, "--env", env, "-f", "logs", "--no-render", *arguments])
        capsys.readouterr()
        runpy.run_module(f"rl_zoo3.{name}", run_name="__main__")
        return capsys.readouterr().out

    return run


def scores(printed):
    return [float(score) for score in re.findall(r"Episode Reward: (\S+)", printed)]


class Alternating(gym.Env):
    """Every other episode ends at once. The others never end. Each step earns 1."""

    observation_space, action_space, n_episodes = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2), 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.n_episodes += 1
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 1.0, self.n_episodes % 2 == 0, False, {}


class EndAtNine(gym.Wrapper):
    """Terminates episodes, and passes on no `info`."""

    def reset(self, **kwargs):
        self.n_steps = 0
        return self.env.reset(**kwargs)

    def step(self, action):
        observation, reward, terminated, truncated, _ = self.env.step(action)
        self.n_steps += 1
        return observation, reward, terminated or self.n_steps == 9, truncated, {}


@pytest.mark.parametrize(
    ("algo", "wrapper", "vec_env"),
    [
        ("c51", "{gymnasium.wrappers.TimeLimit: {max_episode_steps: 9}}", "null"),
        ("dqn", f"{__name__}.EndAtNine", "sb3_horizon.threads.ThreadVecEnv"),
    ],
)
def test_episodes_that_a_wrapper_ends_count_everywhere(zoo, script, monkeypatch, algo, wrapper, vec_env):
    monkeypatch.setitem(gym.registry, "Alternating-v0", EnvSpec("Alternating-v0", Alternating))
    entries = f"policy: MlpPolicy, n_timesteps: 40, env_wrapper: [{wrapper}], vec_env: {vec_env}"
    Path("own.yml").write_text(f"default: {{{entries}}}")
    _, folder = zoo(algo, "Alternating-v0", "-c", "own.yml", "--eval-freq", "40", "--eval-episodes", "2")
    assert Run(folder).log()["return"].tolist() == [9, 1] * 4
    assert np.load(folder / "evaluations.npz")["results"].tolist() == [[9, 1]]
    assert evaluate(folder, 4, n_envs=1).episodes["return"].tolist() == [9, 1, 9, 1]
    assert scores(script("enjoy", algo, "Alternating-v0", "-n", "10")) == [9, 1]


class DrawnRota(Rota):
    """It fails on an illegal action."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(self, render_mode=None, **options):
        super().__init__(**options)
        self.render_mode = render_mode

    def render(self):
        return np.zeros((16, 16, 3), np.uint8)


class StrictTaxi(TaxiEnv):
    def step(self, action):
        assert self.action_mask(self.s)[action], "an illegal action was played"
        return super().step(action)


NESTED = gym.spaces.Dict(cards=gym.spaces.Tuple([gym.spaces.Discrete(3, start=1), gym.spaces.Box(0, 1, ())]))
SPECS = [
    EnvSpec("ByMethod-v0", DrawnRota),
    EnvSpec("NestedByInfo-v0", DrawnRota, kwargs={"form": "info", "space": NESTED}),
    EnvSpec("StrictTaxi-v0", StrictTaxi),
    gym.spec("Blackjack-v1"),
]
LIMIT = "{gymnasium.wrappers.TimeLimit: {max_episode_steps: 3}}"


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.id)
@pytest.mark.parametrize(
    ("algo", "entries"),
    [
        ("hdqn", "learning_starts: 28, batch_size: 16, env_kwargs: {max_episode_steps: 5}"),
        ("rnd_ppo", f"n_steps: 16, batch_size: 16, n_epochs: 1, rnd_warm_up: 0, env_wrapper: [{LIMIT}]"),
        ("c51", f"learning_starts: 28, env_wrapper: [sb3_horizon.wrappers.adapt_observations, {LIMIT}]"),
    ],
    ids=["no wrapper", "time limit", "adapt_observations"],
)
def test_every_script_takes_masks_and_nested_spaces(zoo, script, monkeypatch, spec, algo, entries):
    monkeypatch.setitem(gym.registry, spec.id, spec)
    Path("own.yml").write_text(f"default: {{policy: AutoPolicy, n_timesteps: 32, {entries}}}")
    model, folder = zoo(algo, spec.id, "-c", "own.yml", "--eval-freq", "32", "--eval-episodes", "2")
    assert model._n_updates > 0
    assert scores(script("enjoy", algo, spec.id, "-n", "12"))
    script("record_video", algo, spec.id, "-n", "3")
    assert len(evaluate(folder, 3, n_envs=2, deterministic=False).episodes) == 3
    watch(folder, "play.gif", steps=3)


def test_a_lost_life_ends_no_episode(zoo):
    _, folder = zoo("c51", "ALE/Breakout-v5", "--eval-freq", "-1", "-n", "400", "-params", "buffer_size:500")
    assert Run(folder).log()["length"].min() > 400  # frames, in which five lives are lost


def test_a_python_configs_classes_and_objects_outlive_its_file(zoo, script):
    Path("own.py").write_text(PYTHON_CONFIG)
    for seed in "12":
        _, folder = zoo("c51", "CartPole-v1", "-c", "own.py", *QUICK, "--seed", seed)
    Path("own.py").write_text(PYTHON_CONFIG.replace("(env, 3)", "(env, 4)"))
    zoo("c51", "CartPole-v1", "-c", "own.py", *QUICK, "--seed", "3")
    Path("own.py").unlink()
    assert evaluate(folder, 2).episodes["return"].tolist() == [3, 3]
    assert scores(script("enjoy", "c51", "CartPole-v1", "-n", "4")) == [4]
    evaluate(folder.with_name("CartPole-v1_1"), 2)
    assert report("logs", "report.html")[["seeds", "mean"]].to_numpy().tolist() == [[2, 3], [1, 4]]


@pytest.mark.parametrize("algo", ["c51", "dqn"])
def test_a_run_that_ctrl_c_stopped_is_not_pooled_but_one_that_a_callback_ended_is(zoo, monkeypatch, algo):
    ending = "{'stable_baselines3.common.callbacks.StopTrainingOnMaxEpisodes': {'max_episodes': 3}}"
    callbacks = f"callback:['tests.zoo.test_resuming.Stop', {ending}]"
    for seed, stop in enumerate(["never 0", "interrupt 5", "never 0"]):
        monkeypatch.setenv("STOP", stop)
        zoo(algo, "CartPole-v1", "--seed", str(seed), "--eval-freq", "-1", "-params", callbacks, "n_envs:1")
    names = report("logs", "report.html")["variant"].tolist()
    assert names == [f"{algo}/CartPole-v1_1 (+1)", f"{algo}/CartPole-v1_2 (unfinished)"]


def test_enjoy_prints_the_score_of_2048_and_not_the_moves(zoo, script):
    zoo("c51", "sb3_horizon/2048-v0", *QUICK, "-params", "n_envs:2")
    printed = script("enjoy", "c51", "sb3_horizon/2048-v0", "-n", "500", "--reward-log", "played")
    first_game = Path("played/0.monitor.csv").read_text().splitlines()[2].split(",")
    assert scores(printed)[0] == float(first_game[0]) > int(first_game[1])


def test_a_video_is_of_the_stage_in_the_config(zoo, script):
    Path("own.yml").write_text("default: {policy: MlpPolicy, n_timesteps: 8, env_kwargs: {stages: 1-2}}")
    _, folder = zoo("c51", "sb3_horizon/MarioFeatures-v0", "-c", "own.yml", *QUICK)
    script("record_video", "c51", "sb3_horizon/MarioFeatures-v0", "-n", "2")
    with VideoFileClip(next(folder.glob("videos/*.mp4"))) as video:
        assert np.median(video.get_frame(0)) < 20  # under the ground, where 1-1 has a sky


def test_minatar_is_filmed_and_watched_in_colour(zoo, script):
    package = ["--gym-packages", "sb3_horizon.games.minatar"]
    _, folder = zoo("rainbow", "MinAtar/Breakout-v0", *package, *QUICK, "-params", "n_envs:1")
    script("record_video", "rainbow", "MinAtar/Breakout-v0", "-n", "2")
    watch(folder, "play.gif", steps=2)
    with VideoFileClip(next(folder.glob("videos/*.mp4"))) as video, Image.open("play.gif") as gif:
        for picture in (video.get_frame(0), np.asarray(gif.convert("RGB"))):
            assert picture[80, 160].max() > 150  # a brick
            assert picture[10, 160].max() < 20
