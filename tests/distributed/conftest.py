import os
from pathlib import Path

import pytest

from tests.distributed.loopback_only import sitecustomize


@pytest.fixture(autouse=True)
def outside_contacts(monkeypatch, tmp_path):
    """Guards this process and all that it starts. Ray swallows the guard's errors, so its record decides."""
    record = tmp_path / "outside-contacts.txt"
    monkeypatch.setenv("OUTSIDE_CONTACTS", str(record))
    monkeypatch.setenv("PYTHONPATH", str(Path(sitecustomize.__file__).parent), prepend=os.pathsep)
    yield record
    assert not record.exists(), record.read_text()
