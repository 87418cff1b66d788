"""Train Horizon-DQN on 2048 for a few minutes, and print its score."""

import argparse

from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecMonitor

from sb3_horizon import HDQN
from sb3_horizon.games.game2048 import ConvBoardPolicy, Game2048VecEnv

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--games", type=int, default=2000, help="the games to train on")
n_games = parser.parse_args().games

model = HDQN(
    ConvBoardPolicy,  # reads the legal moves from the board
    VecMonitor(Game2048VecEnv(64)),
    learning_rate=LinearSchedule(5e-4, 0, end_fraction=1),
    buffer_size=100_000,
    learning_starts=5_000,
    batch_size=256,
    train_freq=1,
    target_update_interval=1_280,
    noise_std=0.05,
    sequence_length=10,
    burn_in=2,
    policy_kwargs={"lstm_bypass": True},
    seed=0,
)
model.learn(total_episodes=n_games, progress_bar=True)

games = VecMonitor(Game2048VecEnv(50))
games.seed(1)
mean, deviation = evaluate_policy(model, games, n_eval_episodes=200)
print(f"Mean score over 200 greedy games: {mean:,.0f} (deviation {deviation:,.0f}). Random play scores about 1,100.")
