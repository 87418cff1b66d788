"""The peak memory of `sb3-horizon report`, on copies of one evaluated run that stand for many long ones. POSIX only.

python benchmarks/report_memory.py logs/c51/sb3_horizon-2048-v0_1 --seeds 100 --episodes 10000
"""

import argparse
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run", type=Path)
parser.add_argument("--seeds", type=int, default=10)
parser.add_argument("--episodes", type=int, default=10_000, help="of training, and as many of evaluation")
options = parser.parse_args()

rng, numbers = np.random.default_rng(0), np.arange(options.episodes)
log = next(options.run.glob("*monitor.csv"))
trained, evaluated = pd.read_csv(log, skiprows=1), pd.read_csv(options.run / "evaluation.csv")
with tempfile.TemporaryDirectory() as folder:
    for seed in range(options.seeds):
        copy = Path(folder, "algo", f"run_{seed}")
        shutil.copytree(options.run, copy, ignore=shutil.ignore_patterns("*monitor.csv"))
        arguments = next(copy.glob("*/args.yml"))
        arguments.write_text(re.sub(r"(- seed\s+- )\d+", rf"\g<1>{seed}", arguments.read_text()))
        rows = trained.sample(options.episodes, replace=True, random_state=rng).assign(t=numbers)
        (copy / log.name).write_text('#{"t_start": 0}\n' + rows.to_csv(index=False))
        rows = evaluated.sample(options.episodes, replace=True, random_state=rng).assign(episode=numbers)
        rows.to_csv(copy / "evaluation.csv", index=False)
    start = time.perf_counter()
    command = [sys.executable, "-c", "from sb3_horizon.command import main; main()", "report", "."]
    subprocess.run(command, cwd=folder, check=True)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(f"{peak / 1e6:,.0f} MB, {time.perf_counter() - start:.0f} s")
