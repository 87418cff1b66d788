"""Time RayVecEnv beside SubprocVecEnv on Mario, and estimate how many workers a learner can use. See docs/ray.md."""

import pkgutil
import time

import numpy as np
import torch as th
import yaml
from speed_mario import N_ENVS, N_SEEDS, RIGHTWARD_ACTIONS, VIEWS, make_sides, race
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn
from table import print_row, print_table

from sb3_horizon import Rainbow
from sb3_horizon.distributed import RayVecEnv
from sb3_horizon.studies.jobs import ZOO_KEYS
from sb3_horizon.zoo.configs import default_config, read_numbers

SIDES = {"RayVecEnv": RayVecEnv, "SubprocVecEnv": SubprocVecEnv}
ENVS_PER_WORKER, N_STEPS = 4, 100


def message_seconds(env: RayVecEnv) -> float:
    """The processor time that the learner's process spends on one worker's step."""
    start = time.process_time()
    for actions in np.random.default_rng(0).integers(RIGHTWARD_ACTIONS, size=(N_STEPS, N_ENVS)):
        env.step(actions)
    return (time.process_time() - start) / (N_STEPS * len(env.workers))


class Stopwatch(VecEnvWrapper):
    seconds = 0.0

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        start = time.perf_counter()
        step = self.venv.step_wait()
        self.seconds += time.perf_counter() - start
        return step


def learning_seconds(name: str) -> tuple[float, float]:
    """For one transition, the environment's time and the learner's, under Rainbow's default config."""
    config = read_numbers(yaml.safe_load(default_config("rainbow").read_text())[name])
    env = Stopwatch(make_vec_env(name, N_ENVS))
    arguments = {key: value for key, value in config.items() if key not in ZOO_KEYS}
    policy = Rainbow.policy_aliases.get(config["policy"]) or pkgutil.resolve_name(config["policy"])
    model = Rainbow(policy, env, **arguments | {"learning_rate": 1e-4, "learning_starts": 0, "buffer_size": 10_000})
    model.learn(10 * N_ENVS)
    start, env.seconds, n_transitions = time.perf_counter(), 0.0, N_STEPS * N_ENVS
    model.learn(n_transitions, reset_num_timesteps=False)
    return env.seconds / n_transitions, (time.perf_counter() - start - env.seconds) / n_transitions


if __name__ == "__main__":
    th.set_num_threads(1)
    envs = {view: make_sides(view, SIDES) for view in VIEWS}
    print_table(list(SIDES), VIEWS, lambda view, seed: race(envs[view], seed), N_SEEDS)
    print()
    print_row("View", "Step, ms", "Message, ms", "Learning, ms", "Workers, estimated")
    print_row(*["---"] * 5)
    for view in VIEWS:
        message, (step, learning) = message_seconds(envs[view][0]), learning_seconds(f"sb3_horizon/Mario{view}-v0")
        n_workers = ENVS_PER_WORKER * step / (message + ENVS_PER_WORKER * learning)
        print_row(view, *(f"{1000 * seconds:.2f}" for seconds in (step, message, learning)), f"{n_workers:.1f}")
