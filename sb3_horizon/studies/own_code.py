"""Finding the user's own code that a run depends on, so that a change to it never gets an old result."""

import ast
import hashlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import gymnasium as gym

FRAMEWORKS = {"sb3_horizon", "stable_baselines3", "sb3_contrib", "rl_zoo3", "gymnasium", "torch", "numpy"}
# Text that may name a module: "own.Wrapper", "own:Env", or the argument of a function that imports.
MODULE_IN_TEXT = re.compile(r"\b([A-Za-z_][\w.]*)[.:][A-Za-z_]|(?:__import__|import_module)\(\W+([\w.]+)")


def digest_own_code(env_id: str, config: dict[str, Any], gym_packages: list[str]) -> dict[str, str]:
    """A digest for each module that these name, and for all the user's modules that those import. It runs none."""
    importlib.invalidate_caches()
    entry_point: Any = gym.spec(env_id).entry_point
    maker = entry_point if isinstance(entry_point, str) else f"{getattr(entry_point, 'func', entry_point).__module__}:_"
    named = {*gym_packages, *_named_in(f"{maker} {list(config.values())}")}
    digests, seen, waiting = {}, set(), list(named)
    while waiting:
        name = waiting.pop()
        for spec in _specs(name):
            if spec.name in seen or not (spec.has_location and spec.origin):
                continue
            path = Path(spec.origin)
            if not _is_installed(path):
                seen.add(spec.name)
                digests[spec.name], imports = _read_module(path.read_bytes(), path.suffix, spec.parent or "")
                waiting += imports
            elif name in named or spec.name.partition(".")[0] in _installed_from_source():
                seen.add(spec.name)
                files = sorted(path.parent.rglob("*.py")) if spec.submodule_search_locations else [path]
                digests[spec.name] = _digest(b"".join(file.read_bytes() for file in files))
                break  # that covers its submodules
    return digests


def _named_in(text: str) -> list[str]:
    return [dotted or argument for dotted, argument in MODULE_IN_TEXT.findall(text)]


def _specs(name: str) -> Iterator[ModuleSpec]:
    """Those of a module's packages and of the module, as a worker would find them: in the working folder first."""
    top, *parts = name.split(".")
    if not top.isidentifier() or top in FRAMEWORKS or top in sys.stdlib_module_names or top == "__main__":
        return
    spec = PathFinder.find_spec(top, [str(Path.cwd())])
    if not (spec and spec.has_location):  # a plain folder gives way to a package of its name
        spec = importlib.util.find_spec(top) or spec
    while spec:
        yield spec
        if not (parts and spec.submodule_search_locations):
            return
        # The last part alone, since for a dotted name the finder expects the package to be imported.
        package, spec = spec.name, PathFinder.find_spec(parts.pop(0), list(spec.submodule_search_locations))
        if spec:
            if spec.submodule_search_locations:
                spec.submodule_search_locations = list(spec.submodule_search_locations)
            spec.name = f"{package}.{spec.name}"


@cache
def _read_module(content: bytes, suffix: str, package: str) -> tuple[str, list[str]]:
    """Its digest, in which comments and layout do not count, and the modules that it may import."""
    if suffix != ".py":
        return _digest(content), []
    try:
        tree = ast.parse(content)
    except SyntaxError:  # which its run will report
        return _digest(content), []
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")[: package.count(".") + 2 - node.level] if node.level else []
            imports += [".".join(filter(None, (*parents, node.module, alias.name))) for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and " " not in node.value:
            imports += _named_in(node.value)
        elif isinstance(node, ast.Call) and "import" in ast.unparse(node.func):
            imports += _named_in(ast.unparse(node))
    return _digest(ast.unparse(tree).encode()), imports


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


@cache
def _installed_from_source() -> set[str]:
    """The packages that came from a folder or a repository, as the user's own do, and not from an index."""
    own = [each for each in distributions() if each.read_text("direct_url.json")]
    return {file.parts[0].removesuffix(".py") for each in own for file in each.files or ()}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
