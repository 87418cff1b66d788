"""A run's training episodes, from all its Monitor files."""

import csv
import io
from pathlib import Path

import pandas as pd

from sb3_horizon.zoo.monitors import read_monitor

COLUMNS = {"r": "return", "l": "length", "t": "seconds"}


def read_log(folder: Path) -> pd.DataFrame:
    """All environments' episodes in the order that they ended, with running totals of ``steps`` and ``episodes``.

    ``seconds`` leaves out the time between a stop and a resume.
    """
    files = sorted(filter(None, map(_read_file, folder.glob("*monitor.csv"))), key=lambda file: file[0])
    if not files:
        return pd.DataFrame(columns=[*COLUMNS.values(), "steps", "episodes"])
    origin = latest = files[0][0]
    for start, episodes in files:
        origin += max(start - latest, 0)
        latest = max(latest, start + episodes["seconds"].max())
        episodes["seconds"] += start - origin
    log = pd.concat([episodes for _, episodes in files]).sort_values("seconds", kind="stable", ignore_index=True)
    return log.assign(steps=log["length"].cumsum(), episodes=log.index + 1)


def _read_file(path: Path) -> tuple[float, pd.DataFrame] | None:
    if (file := read_monitor(path)) is None:
        return None
    names = next(csv.reader([file.heading]))
    # Of columns with one name the first counts, and none from `info` may stand in for ours.
    used = sorted(names.index(name) for name in set(names) - set(COLUMNS.values()))
    rows = io.StringIO("\n".join(row for row, _ in file.rows))
    episodes = pd.read_csv(rows, header=None, usecols=used, low_memory=False)
    return file.start, episodes.set_axis([COLUMNS.get(names[i], names[i]) for i in used], axis=1).astype(
        {"seconds": float}
    )
