"""Zip files that are written whole or not at all, and that say what is wrong when they cannot be read."""

import io
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from stable_baselines3.common.save_util import open_path

FORMAT = 1
ZIP_SIGNATURE = b"PK\x03\x04"
Target = str | Path | io.BufferedIOBase


@contextmanager
def replacing(target: Target, suffix: str) -> Iterator[Any]:
    """A file to write, which takes the target's place only once it is safe on the disk. Paths are read as by SB3."""
    if not isinstance(target, str | Path):
        yield target
        return
    path = Path(target)
    path = (path if path.suffix or not suffix else path.with_name(f"{path.name}.{suffix}")).resolve()
    while path.is_dir():
        warnings.warn(f"Path '{path}' is a folder. Will save instead to {path}_2", stacklevel=2)
        path = path.with_name(f"{path.name}_2")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")  # one name, so that those of killed runs do not pile up
    try:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def reading(source: Target, suffix: str, kind: str) -> Iterator[ZipFile]:
    """Open one of our files.

    :param kind: what it should hold, for messages
    """
    file: IO[bytes] = open_path(source, "r", suffix=suffix)
    try:
        with ZipFile(file) as archive:
            if archive.filelist and archive.filelist[0].header_offset:
                raise BadZipFile("This is the end of one of torch's zip files, inside the one that was cut.")
            yield archive
    except (BadZipFile, EOFError, zlib.error) as error:
        file.seek(0)
        if not ZIP_SIGNATURE.startswith(file.read(len(ZIP_SIGNATURE))):
            raise ValueError(f"{source} wasn't a zip-file, so it is not a {kind} saved by sb3-horizon.") from error
        raise ValueError(f"{source} is truncated or damaged. Copy it again, or use an earlier {kind}.") from error
    finally:
        if file is not source:
            file.close()


def check_format(number: int | None, source: Target, kind: str) -> None:
    if number is None:
        raise ValueError(f"{source} is not a {kind} saved by sb3-horizon.")
    if number > FORMAT:
        raise ValueError(
            f"{source} has format {number}, from a newer sb3-horizon. This one reads up to {FORMAT}: upgrade it."
        )
