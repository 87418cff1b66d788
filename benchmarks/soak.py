"""Two million steps with checkpoints, watching the process's memory. It fails if that grows once replay is full."""

import tempfile

import psutil
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from table import print_row

from sb3_horizon import HDQN, Checkpoints
from sb3_horizon.games.game2048 import OneHotBoardPolicy, batch_games

N_STEPS, BUFFER_SIZE, N_READINGS = 2_000_000, 200_000, 10
ALLOWED_GROWTH = 0.02

games = make_vec_env("sb3_horizon/2048-v0", 125, vec_env_cls=batch_games)
options = {"policy_kwargs": {"net_arch": [64]}, "train_freq": 1, "rnd": True, "seed": 0}
model = HDQN(OneHotBoardPolicy, games, buffer_size=BUFFER_SIZE, **options)
readings = []


def read_memory(*_: object) -> bool:
    if model.num_timesteps % (N_STEPS // N_READINGS) == 0:
        readings.append(psutil.Process().memory_info().rss / 1e6)
        print_row(f"{model.num_timesteps:,}", f"{readings[-1]:,.0f}")
    return True


print_row("Steps", "Resident MB")
print_row("---", "---")
with tempfile.TemporaryDirectory() as folder:
    model.learn(N_STEPS, [Checkpoints(folder, every_steps=100_000), ConvertCallback(read_memory)])
full = readings[1:]  # the first is from the moment that replay fills
if max(full) > (1 + ALLOWED_GROWTH) * full[0]:
    raise SystemExit(f"Memory grew from {full[0]:,.0f} to {max(full):,.0f} MB.")
