"""Reading a Monitor file, also while it is being written and after a crash."""

import csv
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

COLUMNS = ("r", "l", "t")
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
ANY_FIELD = r'(?:"(?:[^"]|"")*+"|[^,"\n]*+)'  # a quoted one may span lines, as an array in `info` does


@dataclass(frozen=True)
class MonitorFile:
    """:param start: the time that its rows count from
    :param comment: its first line
    :param heading: its second line, which names the columns
    :param rows: the text of each whole row, with its time
    """

    start: float
    comment: str
    heading: str
    rows: list[tuple[str, float]]


def read_monitor(path: Path) -> MonitorFile | None:
    """None for a file with no episode yet. Damaged rows are left out, with a warning.

    A CSV reader would let one stray quote swallow all later rows. So each row is matched by itself.
    """
    text = path.read_text("utf-8-sig", errors="replace").replace("\0", "\n")  # a crash can leave a block of zeros
    whole_lines = text[: text.rfind("\n") + 1]
    parts = re.match(r"\s*(.*\n)\s*(.*\n)\s*", whole_lines)
    if parts is None or parts.end() == len(whole_lines):
        return None
    (comment, heading), body = parts.groups(), whole_lines[parts.end() :]
    start, names = re.search(rf't_start"*: *({NUMBER})', comment), next(csv.reader([heading]))
    if start is None or not set(COLUMNS) <= set(names):
        raise ValueError(
            f"{path} does not begin as Monitor wrote it, with t_start and then the columns r,l,t. "
            "Was it saved from a spreadsheet?"
        )
    fields = [ANY_FIELD] * len(names)
    for name in COLUMNS:
        fields[names.index(name)] = rf'"? *({"" if name == "t" else "?:"}{NUMBER}) *"?'
    row = re.compile(rf"^({','.join(fields)})\n", re.MULTILINE)
    if n_damaged := sum(bool(line.strip(", ")) for line in row.sub("", body).splitlines()):
        warnings.warn(f"{path} has {n_damaged:,} lines that are no whole episodes. They are left out.", stacklevel=1)
    rows = [(text, float(time)) for text, time in row.findall(body)]
    return MonitorFile(float(start[1]), comment, heading, rows) if rows else None
