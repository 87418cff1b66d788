"""Train one network on Mario's stages, by imitating routes that it found itself. See docs/mario-results.md.

In each round the network plays every stage. Where it fails, a search goes back and gets past that place, and the whole
route becomes a demonstration. Run it again on the same folder, and it goes on from its routes and its weights.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch as th
import yaml

from sb3_horizon import QLearner, RouteFinder
from sb3_horizon.archive.cells import Route
from sb3_horizon.games.mario import STAGES, TilesPolicy

# What the search knows of the game: Mario mostly runs and jumps to the right.
ACTION_WEIGHTS = [6, 4, 6, 30, 34, 4, 5, 3, 1, 1, 5, 1]
IDLE_FRAMES = 30
VIEWS = {
    "Tiles": {
        "policy": TilesPolicy,
        "learning_rate": 2e-3,
        "batch_size": 256,
        "policy_kwargs": {"net_arch": [512], "features_extractor_kwargs": {"features_dim": 256}},
    },
    "Pixels": {"policy": "DataEfficientPolicy", "norm": "layer", "learning_rate": 3e-4, "batch_size": 32},
}
# With no discount and a heavy conservative loss, pretraining is behaviour cloning.
IMITATION = {"gamma": 0.0, "conservative_coef": 30, "cooldown": 0.7}


class Campaign:
    """A model and its routes, in a folder that ``sb3-horizon evaluate`` takes."""

    def __init__(self, folder: Path, view: str, stages: list[str], seed: int) -> None:
        self.env_id, self.rng = f"sb3_horizon/Mario{view}-v0", np.random.default_rng(seed)
        settings = folder / self.env_id.replace("/", "-")
        self.model_file, self.routes_file = settings.with_suffix(".zip"), folder / "routes.jsonl"
        settings.mkdir(parents=True, exist_ok=True)
        arguments = {"algo": "c51", "env": self.env_id, "seed": seed, "env_kwargs": None}
        (settings / "args.yml").write_text(yaml.dump(arguments))
        config = {"n_timesteps": 0, "env_kwargs": {"stages": stages, "noop_max": IDLE_FRAMES}}
        (settings / "config.yml").write_text(yaml.dump(config))

        self.make_model = partial(QLearner, env=self.env_id, seed=seed, **VIEWS[view], **IMITATION)
        self.model = QLearner.load(self.model_file) if self.model_file.exists() else None
        self.unsolved: dict[str, RouteFinder] = {}  # searches from the fixed start, which go on in the next round
        self.episodes: dict[tuple[str, int], dict] = {}  # one for each stage and start, or they would disagree
        self.n_emulated = 0
        self.routes_file.touch()
        lines = map(json.loads, self.routes_file.read_text().splitlines())
        for (stage, start), route in {(stage, start): route for stage, start, route in lines}.items():
            if stage in stages:
                self.keep(stage, start, self.finder(stage, start), Route(*route))

    def finder(self, stage: str, start: int) -> RouteFinder:
        """:param start: 0 for the fixed one, and else the seed of a random one"""
        env = gym.make(self.env_id, stages=stage, noop_max=IDLE_FRAMES if start else 0).unwrapped
        return RouteFinder(env, seed=start or int(self.rng.integers(2**31)), action_weights=ACTION_WEIGHTS)

    def keep(self, stage: str, start: int, finder: RouteFinder, route: Route) -> None:
        self.episodes[stage, start] = finder.record(route)
        self.n_emulated += route.length

    def play(self, stage: str, start: int, n_steps: int) -> bool:
        """Play once, search if that fails, and say whether the network needed no help."""
        if start and (stage, 0) not in self.episodes:
            return False
        finder = self.unsolved.pop(stage, None) or self.finder(stage, start)
        before, route = finder.n_steps, finder.search(self.model, n_steps)
        self.n_emulated += finder.n_steps - before
        known = self.episodes.get((stage, start))
        if route is None and known is None and not start:
            self.unsolved[stage] = finder
        if route is not None and not (known and known["actions"] == [a for _, leg in route.legs for a in leg]):
            self.keep(stage, start, finder, route)
            with self.routes_file.open("a") as file:
                print(json.dumps([stage, start, route]), file=file)
        print(f"{stage}: {finder.n_tries} tries, {finder.n_steps} steps, route of {route and route.length}", flush=True)
        return route is not None and finder.n_tries == 1

    def imitate(self, n_updates: int) -> None:
        if self.episodes:
            before, self.model = self.model, self.make_model()
            if before is not None:
                self.model.set_parameters(before.get_parameters())
            self.model.add_demonstrations(self.episodes.values()).pretrain(n_updates)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--view", choices=VIEWS, default="Tiles")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES), metavar="STAGE")
    parser.add_argument("--rounds", default="ffff", help="a letter for each: f for fixed starts, r for random ones")
    parser.add_argument("--updates", type=int, default=8000, help="of imitation before each round")
    parser.add_argument("--search-steps", type=int, default=8000, help="for a stage in a round")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    th.set_num_threads(1)
    campaign, best = Campaign(args.folder, args.view, args.stages, args.seed), 0
    for kind in args.rounds:
        campaign.imitate(args.updates)
        starts = campaign.rng.integers(1, 2**31, len(args.stages)) * (kind == "r")
        n_alone = sum(
            campaign.play(*each, args.search_steps) for each in zip(args.stages, starts.tolist(), strict=True)
        )
        if campaign.model and (kind == "r" or n_alone >= best):  # the best of the fixed rounds at the end stays
            campaign.model.save(campaign.model_file)
            best = n_alone * (kind == "f")
        print(f"Round {kind}: {n_alone} of {len(args.stages)} with no help. {campaign.n_emulated:,} steps so far.")
        if n_alone == len(args.stages) and "r" not in args.rounds:
            break
