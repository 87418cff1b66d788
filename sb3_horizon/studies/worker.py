"""The process that trains and evaluates one job. Started again, it goes on from where it was."""

import json
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import yaml
from filelock import FileLock
from rl_zoo3.train import train

from sb3_horizon.saving.checkpoints import NAME as CHECKPOINT
from sb3_horizon.saving.checkpoints import read_header
from sb3_horizon.studies.evaluation import evaluate
from sb3_horizon.studies.orders import LOCK, TRAINED, Order, missing_evaluations
from sb3_horizon.zoo import register
from sb3_horizon.zoo.configs import ALGORITHMS, as_list

SECONDS_BETWEEN_LOOKS = 0.1


def train_with_zoo(order: Order, folder: Path, run: Path) -> None:
    config, checkpoint, start_from = order.config, run / CHECKPOINT, order.source
    if order.algo in ALGORITHMS and "Checkpoints" not in str(config.get("callback")):
        config["callback"] = [*as_list(config.get("callback")), "sb3_horizon.Checkpoints"]
    (folder / "config.yml").write_text(yaml.safe_dump({order.env: config}))
    if checkpoint.exists():
        start_from = str(checkpoint)
        if (read_header(checkpoint) or {}).get("finished"):  # stopped while it saved its model, which it does again
            (run / f"{order.env.replace('/', '-')}.zip").unlink(missing_ok=True)
    elif run.exists():
        shutil.rmtree(run)
    options = {"algo": order.algo, "env": order.env, "seed": order.seed, "conf-file": folder / "config.yml"}
    options |= {
        "log-folder": folder,
        "trained-agent": start_from or "",
        "eval-freq": -1,
        "num-threads": order.threads,
        "verbose": 0,
    }
    sys.argv = ["rl_zoo3.train", *(f"--{name}={value}" for name, value in options.items())]
    sys.argv += ["--gym-packages", *order.gym_packages] * bool(order.gym_packages)
    register()
    train()
    (folder / TRAINED).touch()
    checkpoint.unlink(missing_ok=True)  # its replay can take gigabytes


def stop_on_request(request: Path) -> None:
    """Raise SIGTERM once this file exists. On Windows, one from another process would leave no time to checkpoint."""
    while not request.exists():
        time.sleep(SECONDS_BETWEEN_LOOKS)
    signal.raise_signal(signal.SIGTERM)


def main() -> None:
    threading.Thread(target=stop_on_request, args=[Path(sys.argv[1])], daemon=True).start()
    order = Order(*json.load(sys.stdin))
    folder, run = Path(order.folder), Path(order.folder, order.run)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the zoo would take Ctrl-C for the end of training
    with FileLock(folder / LOCK):  # a killed study's worker may still be at it
        if not (folder / TRAINED).exists():
            train_with_zoo(order, folder, run)
        for settings in missing_evaluations(run, order.evaluations):
            evaluate(run, **settings)


if __name__ == "__main__":
    main()
