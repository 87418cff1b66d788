"""Zip files that are written whole or not at all, and that say what is wrong when they cannot be read."""

import io
import itertools
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

from filelock import FileLock, Timeout
from stable_baselines3.common.save_util import open_path

FORMAT = 2
ZIP_SIGNATURE, ENTRY_SIGNATURE = b"PK\x03\x04", b"PK\x01\x02"
# What zipfile raises for wrong bytes. In a header they may claim encryption, or be a name that is not text.
DAMAGE = (BadZipFile, EOFError, zlib.error, RuntimeError, UnicodeDecodeError)
Target = str | Path | io.BufferedIOBase


class UnreadableFileError(ValueError):
    """A file is damaged, or is no zip file at all."""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock file, or raise filelock's ``Timeout`` if someone else does. A process that dies lets go of it."""
    with FileLock(path, blocking=False):
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows, where releasing removes it
                path.unlink()


@contextmanager
def _partial_file(path: Path) -> Iterator[Path]:
    """The first name that no other writer is using. Names are reused, so that those of killed runs do not pile up."""
    with ExitStack() as stack:
        for number in itertools.count():
            partial = path.with_name(f".{path.name}.partial{number or ''}")
            with suppress(Timeout):
                stack.enter_context(locked(partial.with_name(f"{partial.name}.lock")))
                break
        stack.callback(partial.unlink, missing_ok=True)
        yield partial


@contextmanager
def replacing(target: Target, suffix: str) -> Iterator[Any]:
    """A file to write, which takes the target's place only once it is safe on the disk.

    Of writes that overlap, the last to end stays. Paths are read as by SB3.
    """
    if not isinstance(target, str | Path):
        yield target
        return
    path = Path(target)
    path = (path if path.suffix or not suffix else path.with_name(f"{path.name}.{suffix}")).resolve()
    while path.is_dir():
        warnings.warn(f"Path '{path}' is a folder. Will save instead to {path}_2", stacklevel=2)
        path = path.with_name(f"{path.name}_2")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _partial_file(path) as partial:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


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
            for member in archive.filelist:  # a damaged directory must not make a member look absent
                archive.open(member).close()
                if ENTRY_SIGNATURE in member.comment:
                    raise BadZipFile("One entry of the directory has swallowed the next.")
            yield archive
    except DAMAGE as error:
        file.seek(0)
        if not ZIP_SIGNATURE.startswith(file.read(len(ZIP_SIGNATURE))):
            problem = f"wasn't a zip-file, so it is not a {kind} saved by sb3-horizon."
        else:
            problem = f"is truncated or damaged. Copy it again, or use an earlier {kind}."
        raise UnreadableFileError(f"{source} {problem}") from error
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
