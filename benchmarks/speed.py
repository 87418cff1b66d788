"""Time our Rainbow beside Tianshou's, at equal work. See docs/benchmarks.md.

The two sides live in separate processes and take turns in short slices, so that a machine whose speed drifts slows
both alike. Only one runs at a time.
"""

import argparse
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from table import print_table
from workloads import N_SLICES, WORKLOADS


def race(name: str, peer_python: str, threads: int, seed: int) -> list[float]:
    """Our transitions a second, and the peer's."""
    scripts = [(sys.executable, "time_ours.py"), (peer_python, "time_tianshou.py")]
    seconds = [0.0] * len(scripts)
    with ExitStack() as stack:
        sides = []
        for python, script in scripts:
            command = [python, str(Path(__file__).with_name(script)), name, str(threads), str(seed)]
            sides.append(
                stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
            )
        for side in sides:
            if "ready\n" not in side.stdout:
                sys.exit(f"{side.args[1]} failed to start")
        for _ in range(N_SLICES):
            for i, side in enumerate(sides):
                print(file=side.stdin, flush=True)
                seconds[i] += float(side.stdout.readline())
    return [WORKLOADS[name].transitions / total for total in seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer_python", help="the Python of an environment that has benchmarks/peer-requirements.txt")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    print_table(
        "Rainbow",
        "Tianshou",
        args.workloads,
        lambda name, seed: race(name, args.peer_python, args.threads, seed),
        args.seeds,
    )


if __name__ == "__main__":
    main()
