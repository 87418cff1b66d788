"""Learn from logs alone, and from five demonstrations. See docs/demonstrations.md."""

import argparse
from collections import deque
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
import torch as th
from business import Inventory
from defaults import N_EPISODES, score
from minigrid.core.constants import DIR_TO_VEC
from table import print_row
from tasks import TASKS

from sb3_horizon import Rainbow

N_LOGGED, N_UPDATES, N_DEMONSTRATIONS = 200, 10_000, 5
MAZE = "DoorKey8x8"
type Policy = Callable[[Any], int]


def record(env: gym.Env, policy: Policy, seed: int) -> dict[str, Any]:
    observations, steps, masks = [env.reset(seed=seed)[0]], [], []
    read_mask = getattr(env, "action_masks", lambda: None)
    while not (steps and any(steps[-1][2:])):
        masks.append(read_mask())
        action = policy(env.unwrapped)
        observation, *outcome, _ = env.step(action)
        observations.append(observation)
        steps.append((action, *outcome))
    fields = dict(zip(("actions", "rewards", "terminations", "truncations"), np.transpose(steps), strict=True))
    return {"observations": observations, **fields, "infos": {"action_mask": [*masks, read_mask()]}}


def base_stock(weeks: float, epsilon: float, rng: np.random.Generator) -> Policy:
    """Order up to so many weeks of demand."""

    def order(env: Inventory) -> int:
        legal = np.flatnonzero(env.action_masks())
        missing = weeks * env.mean_demand(env.week + 1) - env.stock - sum(env.pipeline)
        return rng.choice(legal) if rng.random() < epsilon else np.clip(round(missing / 100), 0, legal[-1])

    return order


def offline(seed: int, **settings: Any) -> None:
    rng = np.random.default_rng(seed)
    logs = {"Good": [(3.3, 0)], "Mixed": [(3.3, 0), (2.0, 0.2), (6.0, 0.2), (3.3, 1.0)]}
    for name, rules in logs.items():
        episodes = [
            record(Inventory(), base_stock(*rules[i % len(rules)], rng), seed * 1000 + 2000 + i)
            for i in range(N_LOGGED)
        ]
        model = Rainbow("MultiInputPolicy", Inventory(), seed=seed, **settings).add_demonstrations(episodes)
        mean = np.mean([episode["rewards"].sum() for episode in episodes])
        print_row(name, str(seed), f"{mean:,.0f}", f"{score(model.pretrain(N_UPDATES), 'Inventory', N_EPISODES):,.0f}")


def shortest_way(env: Any) -> int:
    """Fetch the key, open the door and go to the goal. It sees the whole maze."""
    cells = {cell.type: cell for cell in env.grid.grid if cell is not None}
    kind, last = ("key", 3) if not env.carrying else ("door", 5) if not cells["door"].is_open else ("goal", 2)
    queue, seen = deque([(tuple(env.agent_pos), env.agent_dir, None)]), set()
    while True:
        position, heading, first = queue.popleft()
        if (position, heading) in seen:
            continue
        seen.add((position, heading))
        ahead = tuple(position + DIR_TO_VEC[heading])
        if (cell := env.grid.get(*ahead)) is cells[kind]:
            return last if first is None else first
        moves = [(position, (heading - 1) % 4), (position, (heading + 1) % 4)]
        moves += [(ahead, heading)] if cell is None or cell.can_overlap() else []
        queue += [(*move, action if first is None else first) for action, move in enumerate(moves)]


def from_five(seed: int, n_steps: int, ways: tuple[bool, ...] = (True, False), **settings: Any) -> None:
    episodes = [record(TASKS[MAZE].make_env(), shortest_way, seed * 1000 + 2000 + i) for i in range(N_DEMONSTRATIONS)]
    for is_shown in ways:
        model = Rainbow("MlpPolicy", TASKS[MAZE].make_env(), seed=seed, **settings)
        if is_shown:
            model.add_demonstrations(episodes)
        print_row(
            MAZE, str(seed), str(N_DEMONSTRATIONS * is_shown), f"{score(model.learn(n_steps), MAZE, N_EPISODES):.0%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["offline", "maze"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--steps", type=int, default=120_000, help="in the maze")
    args = parser.parse_args()
    th.set_num_threads(1)
    for seed in args.seeds:
        offline(seed) if args.experiment == "offline" else from_five(seed, args.steps)
