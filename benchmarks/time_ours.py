"""Print the transitions a second of our Rainbow: python time_ours.py WORKLOAD THREADS SEED"""

import sys
import time

import torch as th
from stable_baselines3.common.env_util import make_vec_env
from workloads import (
    BUFFER_SIZE,
    LEARNING_RATE,
    UPDATES_PER_TARGET_SYNC,
    WARM_UP_TRANSITIONS,
    WARM_UP_UPDATES,
    WORKLOADS,
)

from sb3_horizon import Rainbow

work = WORKLOADS[sys.argv[1]]
th.set_num_threads(int(sys.argv[2]))
model = Rainbow(
    "CnnPolicy" if work.env == "pixels" else "MlpPolicy",
    make_vec_env(work.make_env, work.n_envs),
    learning_rate=LEARNING_RATE,
    buffer_size=BUFFER_SIZE,
    learning_starts=WARM_UP_TRANSITIONS,
    batch_size=work.batch,
    train_freq=work.every // work.n_envs,
    target_update_interval=UPDATES_PER_TARGET_SYNC * work.every,
    policy_kwargs=None if work.env == "pixels" else {"net_arch": [work.width] * 2},
    seed=int(sys.argv[3]),
    device="cpu",
)
model.learn(WARM_UP_TRANSITIONS + WARM_UP_UPDATES * work.every)
start = time.perf_counter()
model.learn(work.transitions, reset_num_timesteps=False)
print(work.transitions / (time.perf_counter() - start))
