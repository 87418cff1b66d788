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
from workloads import N_SLICES, WORKLOADS

# Each race's first side is compared with the others.
RACES = {
    "peers": ["Rainbow", "Tianshou", "TorchRL"],
    "tianshou": ["Rainbow", "Tianshou"],
    "dqn": ["scalar", "DQN"],
    "qrdqn": ["quantile", "QRDQN"],
    "hdqn": ["Rainbow", "HDQN"],
    "hdqn-defaults": ["Rainbow", "HDQN, batch x 4"],
    "options": ["Rainbow", "float32", "compiled"],
}
PEER_SCRIPTS = {"Tianshou": "time_tianshou.py", "TorchRL": "time_torchrl.py"}


def race(workload: str, seed: int) -> list[float]:
    """Each side's transitions a second."""
    with ExitStack() as stack:
        sides = []
        for name in RACES[args.race]:
            python = f".venv-{name.lower()}/bin/python" if name in PEER_SCRIPTS else sys.executable
            script = Path(__file__).with_name(PEER_SCRIPTS.get(name, "time_sb3.py"))
            command = [python, script, name, workload, str(args.threads), str(seed)]
            sides.append(
                stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
            )
        for side in sides:
            if "ready\n" not in side.stdout:
                sys.exit(f"{side.args[2]} failed to start")
        seconds = [0.0] * len(sides)
        for _ in range(args.slices):
            for i, side in enumerate(sides):
                print(file=side.stdin, flush=True)
                seconds[i] += float(side.stdout.readline())
    return [args.slices * WORKLOADS[workload].slice_transitions / total for total in seconds]


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("race", choices=RACES)
parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--seeds", type=int, default=3)
parser.add_argument("--slices", type=int, default=N_SLICES)
args = parser.parse_args()
print_table(RACES[args.race], args.workloads, race, args.seeds)
