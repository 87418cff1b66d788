"""Train one network on Mario's stages, by imitating routes that it found itself. See docs/mario-results.md.

In each round the network plays every stage. Where it fails, a search goes back and gets past that place, and the whole
route becomes a demonstration. Run it again on the same folder, and it goes on from its routes and its weights.
"""

import argparse
import json
from pathlib import Path

import gymnasium as gym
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
        "batch_size": 256,
        "policy_kwargs": {"features_extractor_kwargs": {"features_dim": 512}},
    },
    "Pixels": {"policy": "CnnPolicy", "batch_size": 32, "policy_kwargs": {"head_arch": [256]}},
}
IMITATION = {
    "learning_rate": 5e-4,
    "cooldown": 0.7,
    "gamma": 0.9,
    "conservative_coef": 30,
    "target_update_interval": 800,
}


class Campaign:
    """A model and its routes, in a folder that ``sb3-horizon evaluate`` takes."""

    def __init__(self, folder: Path, view: str, stages: list[str], seed: int) -> None:
        self.env_id, self.seed = f"sb3_horizon/Mario{view}-v0", seed
        settings = folder / self.env_id.replace("/", "-")
        self.model_file, self.routes_file = settings.with_suffix(".zip"), folder / "routes.jsonl"
        settings.mkdir(parents=True, exist_ok=True)
        arguments = {"algo": "c51", "env": self.env_id, "seed": seed, "env_kwargs": None}
        (settings / "args.yml").write_text(yaml.dump(arguments))
        (settings / "config.yml").write_text(yaml.dump({"env_kwargs": {"stages": stages, "noop_max": IDLE_FRAMES}}))

        self.model = QLearner(env=self.env_id, seed=seed, **VIEWS[view], **IMITATION)
        self.is_trained = self.model_file.exists()
        if self.is_trained:
            self.model.set_parameters(self.model_file)
        self.unsolved: dict[str, RouteFinder] = {}  # searches from the fixed start, which go on in the next round
        self.known: dict[str, set[tuple]] = {stage: set() for stage in stages}
        self.n_shown = self.n_emulated = self.n_starts = 0
        self.routes_file.touch()
        for stage, idle_frames, route in map(json.loads, self.routes_file.read_text().splitlines()):
            if stage in stages:
                self.show(stage, self.finder(stage, idle_frames), Route(*route))

    def finder(self, stage: str, idle_frames: int) -> RouteFinder:
        self.n_starts += 1
        env = gym.make(self.env_id, stages=stage, noop_max=idle_frames).unwrapped
        return RouteFinder(env, seed=self.seed * 1_000_000 + self.n_starts, action_weights=ACTION_WEIGHTS)

    def show(self, stage: str, finder: RouteFinder, route: Route) -> None:
        self.model.add_demonstrations([finder.record(route)])
        self.known[stage].add(actions_of(route))
        self.n_shown, self.n_emulated = self.n_shown + route.length, self.n_emulated + route.length

    def play(self, stage: str, idle_frames: int, n_steps: int) -> bool:
        """Play once, search if that fails, and say whether the network needed no help."""
        idle_frames *= bool(self.known[stage])
        finder = self.unsolved.pop(stage, None) or self.finder(stage, idle_frames)
        before, route = finder.n_steps, finder.search(self.model if self.is_trained else None, n_steps)
        self.n_emulated += finder.n_steps - before
        if route is None and not self.known[stage]:
            self.unsolved[stage] = finder
        if route is not None and actions_of(route) not in self.known[stage]:
            self.show(stage, finder, route)
            with self.routes_file.open("a") as file:
                print(json.dumps([stage, idle_frames, route]), file=file)
        print(f"{stage}: {finder.n_tries} tries, {finder.n_steps} steps, route of {route and route.length}", flush=True)
        return route is not None and finder.n_tries == 1

    def imitate(self, n_epochs: float) -> None:
        if self.n_shown:
            self.model.pretrain(round(n_epochs * self.n_shown / self.model.batch_size) + 1).save(self.model_file)
            self.is_trained = True


def actions_of(route: Route) -> tuple:
    return tuple(action for _, actions in route.legs for action in actions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--view", choices=VIEWS, default="Tiles")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=list(STAGES), metavar="STAGE")
    parser.add_argument(
        "--rounds", default="fffrrrrff", help="a letter for each: f for fixed starts, r for random ones"
    )
    parser.add_argument("--epochs", type=float, default=20, help="of imitation before each round, and after the last")
    parser.add_argument("--search-steps", type=int, default=8000, help="for a stage in a round")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    th.set_num_threads(1)
    campaign = Campaign(args.folder, args.view, args.stages, args.seed)
    for kind in args.rounds:
        campaign.imitate(args.epochs)
        alone = [campaign.play(stage, IDLE_FRAMES * (kind == "r"), args.search_steps) for stage in args.stages]
        print(f"Round {kind}: {sum(alone)} of {len(alone)} with no help. {campaign.n_emulated:,} steps so far.")
    campaign.imitate(args.epochs)
