"""The sides of benchmarks/speed.py that have SB3's interface."""

from functools import partial

import torch as th
from sb3_contrib import QRDQN
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_vec_env
from workloads import BUFFER_SIZE, LEARNING_RATE, UPDATES_PER_TARGET_SYNC, WARM_UP_TRANSITIONS, read_arguments, serve

from sb3_horizon import HDQN, QLearner, Rainbow

EPSILON = {"exploration_initial_eps": 0.05, "exploration_final_eps": 0.05}  # as for most of a real run
ALGORITHMS = {
    "Rainbow": Rainbow,
    "float32": partial(Rainbow, precision="float32"),
    "compiled": partial(Rainbow, torch_compile=True),
    "HDQN": HDQN,
    "HDQN, batch x 4": lambda *args, batch_size, **kwargs: HDQN(*args, batch_size=4 * batch_size, **kwargs),
    "scalar": partial(QLearner, **EPSILON),
    "DQN": partial(DQN, **EPSILON),
    "quantile": partial(QLearner, distribution="quantile", n_atoms=200, max_grad_norm=None, **EPSILON),
    "QRDQN": partial(QRDQN, **EPSILON),
}

side, work, threads, seed = read_arguments()
th.set_num_threads(threads)
model = ALGORITHMS[side](
    "CnnPolicy" if work.env == "pixels" else "MlpPolicy",
    make_vec_env(work.make_env, work.n_envs),
    learning_rate=LEARNING_RATE,
    buffer_size=BUFFER_SIZE,
    learning_starts=WARM_UP_TRANSITIONS,
    batch_size=work.batch,
    train_freq=work.every // work.n_envs,
    target_update_interval=UPDATES_PER_TARGET_SYNC * work.every,
    policy_kwargs=None if work.env == "pixels" else {"net_arch": [work.width] * 2},
    seed=seed,
    device="cpu",
)
model.learn(WARM_UP_TRANSITIONS)
serve(work, lambda transitions: model.learn(transitions, reset_num_timesteps=False))
