"""What an install has to cope with."""

import os
import subprocess
import sys
from pathlib import Path

STARTUP = Path(__file__).parents[1] / "startup"


def test_it_trains_where_numba_can_cache_nothing():
    # As for a read-only install and no writable home, the only place left to Numba is one that does not exist.
    variables = os.environ | {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    script = "from sb3_horizon import Rainbow; print(Rainbow('MlpPolicy', 'CartPole-v1').learn(120)._n_updates)"
    assert subprocess.check_output([sys.executable, "-c", script], env=variables, text=True) == "5\n"


def test_either_startup_file_installs_the_zoo_hook_once():
    count = "print(sum(type(finder).__name__ == 'ZooFinder' for finder in sys.meta_path))"
    entry_point = (STARTUP / "sb3_horizon.start").read_text().strip()
    for start in ((STARTUP / "sb3_horizon.pth").read_text().strip(), f"pkgutil.resolve_name({entry_point!r})()"):
        script = f"import sys, pkgutil; {start}; {start}; {count}"
        assert subprocess.check_output([sys.executable, "-S", "-c", script], cwd=STARTUP, text=True) == "1\n"
