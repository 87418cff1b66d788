"""Reading what the zoo keeps in a run's folder."""

from pathlib import Path
from typing import Any

import yaml


def read_saved(path: Path) -> dict[str, Any]:
    """``args.yml`` or ``config.yml``. They hold Python objects, so they need as much trust as the model beside them."""
    return dict(yaml.unsafe_load(path.read_bytes()))
