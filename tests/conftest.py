import os

import pytest
import torch as th

os.environ["SDL_VIDEODRIVER"] = "dummy"
os.environ["OMP_NUM_THREADS"] = "1"  # for subprocesses
th.set_num_threads(1)


@pytest.fixture(autouse=True)
def seed_torch():
    th.manual_seed(0)
