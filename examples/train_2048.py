"""Train Horizon-DQN on 2048 for a minute or two, and print its score."""

import argparse

from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecMonitor

from sb3_horizon import HDQN
from sb3_horizon.games.game2048 import Game2048VecEnv, SurvivalPolicy, SurvivalReward

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--games", type=int, default=500, help="the games to train on")
n_games = parser.parse_args().games

model = HDQN(
    SurvivalPolicy,  # scores the board that each legal move would leave
    SurvivalReward(VecMonitor(Game2048VecEnv(128))),
    learning_rate=LinearSchedule(2e-3, 0, end_fraction=1),
    buffer_size=100_000,
    learning_starts=2_000,
    batch_size=256,
    train_freq=1,
    target_update_interval=3_200,
    gamma=0.998,
    n_steps=2,
    n_atoms=16,
    v_min=0,
    v_max=500,
    noise_std=0.05,
    noisy_torso=False,
    sequence_length=6,
    burn_in=2,
    seed=0,
)
model.learn(total_episodes=n_games, progress_bar=True)

games = VecMonitor(Game2048VecEnv(200))
games.seed(1)
mean, deviation = evaluate_policy(model, games, n_eval_episodes=200)
print(f"Mean score over 200 greedy games: {mean:,.0f} (deviation {deviation:,.0f}). Random play scores about 1,100.")
