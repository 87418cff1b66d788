"""The sides of benchmarks/speed.py that have SB3's interface."""

import sys
from collections.abc import Callable
from functools import partial

from sb3_contrib import QRDQN
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_vec_env
from workloads import BUFFER_SIZE, LEARNING_RATE, UPDATES_PER_TARGET_SYNC, WARM_UP_TRANSITIONS, Workload, serve

from sb3_horizon import HDQN, QLearner, Rainbow

EPSILON = {"exploration_initial_eps": 0.05, "exploration_final_eps": 0.05}  # as for most of a real run
# The peers have none of the defaults that adapt to a problem.
PLAIN = {"standardize_observations": False, "norm": None, "exploration_hold": 1, "cooldown": 0}
plain_rainbow, plain_hdqn = partial(Rainbow, **PLAIN), partial(HDQN, sequence_length=20, **PLAIN)
ALGORITHMS = {
    "compiled": partial(plain_rainbow, torch_compile=True),
    "eager": partial(plain_rainbow, torch_compile=False),
    "adaptive": partial(Rainbow, torch_compile=True),
    "eager adaptive": partial(Rainbow, torch_compile=False),
    "captured": partial(plain_rainbow, torch_compile=False, cuda_graphs=True),
    "both": partial(plain_rainbow, torch_compile=True, cuda_graphs=True),
    "float32": partial(plain_rainbow, torch_compile=True, precision="float32"),
    "HDQN": partial(plain_hdqn, torch_compile=True),
    "eager HDQN": partial(plain_hdqn, torch_compile=False),
    "scalar": partial(QLearner, torch_compile=True, **EPSILON),
    "eager scalar": partial(QLearner, torch_compile=False, **EPSILON),
    "DQN": partial(DQN, **EPSILON),
    "quantile": partial(
        QLearner, distribution="quantile", n_atoms=200, max_grad_norm=None, torch_compile=False, **EPSILON
    ),
    "QRDQN": partial(QRDQN, **EPSILON),
}


def build(work: Workload, seed: int, device: str) -> Callable[[int], object]:
    model = ALGORITHMS[sys.argv[1]](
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
        device=device,
    )
    model.learn(WARM_UP_TRANSITIONS)
    return partial(model.learn, reset_num_timesteps=False)


serve(build)
