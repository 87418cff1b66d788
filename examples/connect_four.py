"""Learn Connect Four by self-play, and then look ahead with its rules. It needs the pettingzoo package."""

import argparse

import numpy as np
from pettingzoo.classic.connect_four import connect_four
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon import C51, Outcomes, Rules, Search, Symmetry, TwoPlayerEnv

ROWS, COLUMNS = 6, 7
MIRROR = Symmetry(lambda seen: {"observation": seen["observation"][:, :, ::-1]}, actions=range(COLUMNS)[::-1])
LINES = np.array(  # the cells of each four in a row
    [
        [(row + i * down) * COLUMNS + column + i * right for i in range(4)]
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1))
        for row, column in np.ndindex(ROWS, COLUMNS)
        if row + 3 * down < ROWS and 0 <= column + 3 * right < COLUMNS
    ]
)


class ConnectFour(Rules):
    """A state is the observed board: (rows, columns, 2), with the mover's pieces first."""

    symmetries = (MIRROR,)

    def read(self, observations: dict) -> np.ndarray:
        return observations["observation"]

    def observe(self, states: np.ndarray) -> dict:
        return {"observation": states, "action_mask": self.legal(states)}

    def legal(self, states: np.ndarray) -> np.ndarray:
        return ~states[:, 0].any(axis=-1)

    def outcomes(self, states: np.ndarray, actions: np.ndarray) -> Outcomes:
        each = np.arange(len(states))
        states[each, ROWS - 1 - states[each, :, actions].sum(axis=(1, 2)), actions, 0] = 1
        wins = states[..., 0].reshape(len(states), -1)[:, LINES].all(axis=2).any(axis=1)
        return Outcomes(states[..., ::-1], rewards=wins, is_over=wins, mover_changed=True)


class VariedOpenings(TwoPlayerEnv):
    """Or two greedy players would repeat two games."""

    def reset(self, **kwargs: object) -> tuple:
        opponent, self.opponent = self.opponent, "random"
        super().reset(**kwargs)
        for action in self.np_random.integers(COLUMNS, size=2):
            observation, *_, info = self.step(action)
        self.opponent = opponent
        return observation, info


def win_rate(player: object, opponent: object, n_games: int) -> float:
    games = make_vec_env(lambda: VariedOpenings(connect_four.raw_env(), opponent), 20, seed=1000)
    return np.mean(np.equal(evaluate_policy(player, games, n_games, return_episode_rewards=True)[0], 1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=400_000)
    parser.add_argument("--games", type=int, default=200)
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    envs = make_vec_env(lambda: TwoPlayerEnv(connect_four.raw_env()), 16)
    layers = {"net_arch": [256, 256]}
    settings = {"batch_size": 256, "train_freq": 1, "learning_rate": 1e-3, "n_atoms": 11, "v_min": -1, "v_max": 1}
    model = C51("MlpPolicy", envs, symmetries=[MIRROR], policy_kwargs=layers, seed=args.seed, **settings)
    model.learn(args.steps, progress_bar=True).save("connect_four")
    rate = win_rate(Search(model, ConnectFour(), args.depth), model, args.games)
    print(f"With search it wins {rate:.0%} of its games against itself without.")
