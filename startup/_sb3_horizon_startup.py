"""Registers sb3-horizon with RL Zoo as soon as ``rl_zoo3`` has been imported.

The zoo has no plugin mechanism, and fixes the choices of ``--algo`` before it imports any package that a user names.
So Python calls :func:`install` as it starts, which is why this module loads nothing that is not loaded by then. Python
3.14 reads that call from ``sb3_horizon.pth``, and later ones from ``sb3_horizon.start`` (PEP 829).
Set ``SB3_HORIZON_NO_ZOO_HOOK=1`` to turn it off.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def _register() -> None:
    try:
        from sb3_horizon.zoo import register

        register()
    except Exception as error:  # whatever went wrong, the zoo's own algorithms must go on working
        print(f"sb3-horizon could not add its algorithms to RL Zoo: {error!r}", file=sys.stderr)


class ZooFinder:
    """Leaves finding ``rl_zoo3`` to the other finders, and adds a step to its loading."""

    def find_spec(self, name: str, path: object = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != "rl_zoo3":
            return None
        finders = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, None, target) for finder in finders)), None)
        if spec is None or spec.loader is None:
            return spec
        load = spec.loader.exec_module

        def load_and_register(module: ModuleType) -> None:
            load(module)
            if module.__name__ == name:
                _register()

        spec.loader.exec_module = load_and_register  # type: ignore[method-assign]
        return spec


def install() -> None:
    is_installed = any(isinstance(finder, ZooFinder) for finder in sys.meta_path)  # a venv's files are read twice
    if not is_installed and os.environ.get("SB3_HORIZON_NO_ZOO_HOOK", "0") in ("", "0"):
        sys.meta_path.insert(0, ZooFinder())
