import os
import signal

import numpy as np
import pytest
import torch as th

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["MPLBACKEND"] = "agg"
os.environ["OMP_NUM_THREADS"] = "1"  # for subprocesses
th.set_num_threads(1)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with Ctrl-C ignored


@pytest.fixture(autouse=True)
def seed_generators():
    np.random.seed(0)
    th.manual_seed(0)


def pytest_collection_modifyitems(items):
    """A process that has been a driver of Ray crashes in any fork of it. So the files that fork go first."""
    forking = {path for path in {item.path for item in items} if '"fork"' in path.read_text()}
    items.sort(key=lambda item: item.path not in forking)
