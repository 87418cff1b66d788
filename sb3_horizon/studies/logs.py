"""Reading a run's Monitor files, also while they are being written and after a kill."""

import io
import json
from pathlib import Path

import pandas as pd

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
    whole_lines = path.read_bytes().rpartition(b"\n")[0]
    header, _, rows = whole_lines.partition(b"\n")
    if not rows:
        return None
    try:
        start = json.loads(header.partition(b"#")[2])["t_start"]
        episodes = pd.read_csv(io.BytesIO(rows), on_bad_lines="skip").rename(columns=COLUMNS)
        for name in COLUMNS.values():
            episodes[name] = pd.to_numeric(episodes[name], errors="coerce")
    except (ValueError, KeyError) as error:
        raise ValueError(f"{path} is not as Monitor wrote it. Was it saved from a spreadsheet?") from error
    episodes = episodes.dropna(subset=list(COLUMNS.values()))
    return (start, episodes) if len(episodes) else None
