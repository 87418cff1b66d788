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
