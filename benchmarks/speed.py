"""Time training beside a peer's, at equal work. See docs/benchmarks.md.

The sides live in separate processes and take turns in short slices, so that a machine whose speed drifts slows all
alike. Only one runs at a time.
"""

import argparse
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from table import print_table
from workloads import GPU_WORKLOADS, N_SLICES, WORKLOADS

# Each race's first side is compared with the others.
RACES = {
    "peers": ["compiled", "eager", "Tianshou", "TorchRL"],
    "dqn": ["scalar", "eager scalar", "DQN"],
    "qrdqn": ["quantile", "QRDQN"],
    "hdqn": ["compiled", "HDQN", "eager HDQN"],
    "defaults": ["adaptive", "compiled"],
    "eager-defaults": ["eager adaptive", "eager"],
    "precision": ["compiled", "float32"],
}
GPU_RACES = RACES | {"peers": ["captured", "both", "eager", "Tianshou", "TorchRL"]}
PEER_SCRIPTS = {"Tianshou": "time_tianshou.py", "TorchRL": "time_torchrl.py"}


def start(name: str) -> subprocess.Popen:
    """A peer runs in its own environment if it has one, and else in this one."""
    own = Path(f".venv-{name.lower()}/bin/python")
    script = Path(__file__).with_name(PEER_SCRIPTS.get(name, "time_sb3.py"))
    command = [own if own.exists() else sys.executable, script, name, str(args.threads), args.device]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def ask(side: subprocess.Popen, line: str) -> float:
    print(line, file=side.stdin, flush=True)
    for answer in side.stdout:
        if answer.startswith("seconds"):
            return float(answer.split()[1])
    sys.exit(f"{side.args[2]} failed")


def race(workload: str, seed: int) -> list[float]:
    """Each side's transitions a second."""
    for side in sides:
        ask(side, f"{workload} {seed}")
    slices = [[ask(side, "") for side in sides] for _ in range(args.slices)]
    return [args.slices * known[workload].slice_transitions / sum(own) for own in zip(*slices, strict=True)]


known = WORKLOADS | GPU_WORKLOADS
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("race", choices=RACES, nargs="?", default="peers")
parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
parser.add_argument("--workloads", nargs="+", choices=known)
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--slices", type=int, default=N_SLICES)
args = parser.parse_args()
races, workloads = (GPU_RACES, GPU_WORKLOADS) if args.device == "cuda" else (RACES, WORKLOADS)
with ExitStack() as stack:
    sides = [stack.enter_context(start(name)) for name in races[args.race]]
    print_table(races[args.race], args.workloads or workloads, race, args.seeds)
