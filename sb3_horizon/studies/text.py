"""Users' text in messages and spreadsheets."""

import difflib
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from sb3_horizon.saving.files import replacing


def did_you_mean(word: object, known: Iterable[str], otherwise: str = "") -> str:
    """The end of a message about an unknown name."""
    names = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(str(word).lower(), names, n=1)
    return f" Did you mean {names[matches[0]]!r}?" if matches else f" {otherwise}".rstrip()


def spreadsheet_text(name: str) -> str:
    """An apostrophe keeps a name from being read as a formula, a number or a date."""
    return name if name[:1].isalpha() else f"'{name}"


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with replacing(path, "csv") as file:
        table.to_csv(file, index=False)
