"""How strong self-play is at tic-tac-toe and at Connect Four. See docs/two-players.md."""

import argparse
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch as th
from pettingzoo.classic.connect_four import connect_four
from pettingzoo.classic.tictactoe import tictactoe
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon import C51, TwoPlayerEnv
from sb3_horizon.search import look_ahead

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from connect_four import ConnectFour


def lost_lines(model: Any) -> tuple[int, int]:
    """Try every line of play against a model, from both sides. Give those that it loses, and all."""
    game = tictactoe.raw_env()

    @cache
    def count(moves: tuple[int, ...], side: int) -> np.ndarray:
        game.reset()
        for move in moves:
            game.step(move)
        if any(game.terminations.values()):
            return np.array([game.rewards[game.possible_agents[side]] < 0, 1])
        seen = game.observe(game.agent_selection)
        own = [model.predict(seen, deterministic=True)[0]]
        options = own if len(moves) % 2 == side else np.flatnonzero(seen["action_mask"])
        return sum(count((*moves, int(move)), side) for move in options)

    return tuple(count((), 0) + count((), 1))


def tic_tac_toe(seed: int, n_steps: int) -> None:
    envs = make_vec_env(lambda: TwoPlayerEnv(tictactoe.raw_env()), 8)
    settings = {"train_freq": 1, "learning_rate": 2e-3, "exploration_final_eps": 0.5, "n_atoms": 11}
    model = C51("MlpPolicy", envs, policy_kwargs={"net_arch": [128, 128]}, seed=seed, **settings).learn(n_steps)
    print(f"Seed {seed} loses {{}} of the {{}} lines of play.".format(*lost_lines(model)), flush=True)


def against_tactics(path: str, n_games: int) -> None:
    """The opponent takes a win, and else avoids a loss at the next move. Among equals it picks at random."""
    rng = np.random.default_rng(0)

    def tactician(seen: dict, legal: np.ndarray) -> int:
        batch = {"observation": seen["observation"][None]}
        values = look_ahead(ConnectFour(), batch, lambda _, roots: np.zeros((len(roots), len(legal))), 2, 1.0)[0]
        return rng.choice(np.flatnonzero(values == np.nanmax(values)))

    games = make_vec_env(lambda: TwoPlayerEnv(connect_four.raw_env(), tactician), 20, seed=1000)
    returns = np.array(evaluate_policy(C51.load(path), games, n_games, return_episode_rewards=True)[0])
    print(f"It wins {np.mean(returns > 0):.1%} of {n_games} games, and loses {np.mean(returns < 0):.1%}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connect-four", metavar="MODEL", help="one that the example saved, in place of tic-tac-toe")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--steps", type=int, default=100_000)
    args = parser.parse_args()
    th.set_num_threads(1)
    if args.connect_four:
        against_tactics(args.connect_four, n_games=500)
    for seed in [] if args.connect_four else args.seeds:
        tic_tac_toe(seed, args.steps)
