"""Time default configs through the zoo, on cut budgets, eagerly and compiled. See docs/benchmarks.md."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stable_baselines3.common.callbacks import BaseCallback
from table import print_row

RUNS = [
    ("rainbow", "Acrobot-v1", 16_000),
    ("c51", "sb3_horizon/2048-v0", 60_000),
    ("hdqn", "sb3_horizon/2048-v0", 60_000),
    ("rainbow", "sb3_horizon/MarioTiles-v0", 4_400),
]


class Stopwatch(BaseCallback):
    """Prints the transitions a second in a run's second half, which comes after any compiling."""

    half_way: tuple[int, float] | None = None

    def _on_step(self) -> bool:
        if self.half_way is None and 2 * self.num_timesteps >= self.locals["total_timesteps"]:
            self.half_way = self.num_timesteps, time.perf_counter()
        return True

    def _on_training_end(self) -> None:
        print("Speed:", (self.num_timesteps - self.half_way[0]) / (time.perf_counter() - self.half_way[1]))


def run(algo: str, env: str, n_steps: int, compiles: bool, threads: int) -> str:
    command = [sys.executable, "-m", "rl_zoo3.train", "--algo", algo, "--env", env, "-n", str(n_steps), "--seed", "1"]
    command += ["--eval-freq", "-1", "--num-threads", str(threads), "--verbose", "0"]
    command += ["-params", f"torch_compile:{compiles}", "callback:'speed_zoo.Stopwatch'"]
    paths = os.pathsep.join([str(Path(__file__).parent.absolute()), os.environ.get("PYTHONPATH", "")])
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        output = subprocess.check_output(command, cwd=folder, env=os.environ | {"PYTHONPATH": paths}, text=True)
    return f"{float(output.partition('Speed:')[2].split()[0]):,.0f} ({time.perf_counter() - start:.0f} s)"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    threads = parser.parse_args().threads
    print_row("Config", "Steps", "Eager", "Compiled")
    print_row(*["---"] * 4)
    for algo, env, n_steps in RUNS:
        cells = (run(algo, env, n_steps, compiles, threads) for compiles in (False, True))
        print_row(f"`{algo}`, {env}", f"{n_steps:,}", *cells)
