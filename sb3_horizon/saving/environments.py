"""The state of environments and their wrappers, where all of it is known.

A class makes its own known by listing attributes in ``state_attributes``. A subclass may add state, so it has to list
them again.
"""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecFrameStack, VecNormalize

from sb3_horizon.saving import pickles
from sb3_horizon.saving.migrations import ADDED_LAYERS
from sb3_horizon.saving.trees import get_attributes, is_plain, set_attributes

LIBRARIES = ("gymnasium", "gymnasium_2048", "stable_baselines3", "rl_zoo3")
STATE_IN_LIBRARIES = {
    "AcrobotEnv": ("state",),
    "CartPoleEnv": ("state", "steps_beyond_terminated"),
    "Continuous_MountainCarEnv": ("state",),
    "MountainCarEnv": ("state",),
    "PendulumEnv": ("state", "last_u"),
    "TwentyFortyEightEnv": ("board", "step_score", "total_score", "is_legal", "illegal_count"),
    "Monitor": ("rewards", "total_steps"),
    "OrderEnforcing": (),
    "PassiveEnvChecker": (),
    "TimeLimit": ("_elapsed_steps",),
    "PatchedTimeLimit": ("_elapsed_steps",),
    "DummyVecEnv": (),
    "StackedObservations": ("stacked_obs",),
    "VecCheckNan": (),
    "VecFrameStack": (),
    "VecMonitor": ("episode_returns", "episode_lengths", "episode_count"),
    "VecNormalize": ("returns", "old_obs", "old_reward"),
    "VecTransposeImage": (),
}
MOMENTS = ("mean", "var", "count")
Layers = list[tuple[str, dict[str, Any]]]  # each one's class and attributes
State = Layers | dict[str, Any] | None  # the dict holds the layers as a pickle, if they are more than plain data


def get_state(env: VecEnv) -> State:
    """A copy of every layer's state, or None if any has state that is not known."""
    layers, states = list(_layers(env)), []
    for layer in layers:
        names = _state_attributes(layer)
        if names is None:
            return None
        states.append((type(layer).__name__, get_attributes(layer, names)))
    if is_plain(states):
        return deepcopy(states)
    try:
        pickled = np.frombuffer(pickles.dumps(states, shared=layers), np.uint8)
    except Exception as error:  # pickling may raise anything, and the rest of the run is worth saving
        _warn_of_new_episodes(f"An environment's state_attributes cannot be pickled ({error!r})")
        return None
    return {"classes": [name for name, _ in states], "python": pickles.PYTHON, "pickle": pickled}


def set_state(env: VecEnv, saved: State) -> bool:
    """Put the environments where they were, if they are of the same kinds. Say whether they are."""
    if saved is None:
        return False
    layers = list(_layers(env))
    classes = saved["classes"] if isinstance(saved, dict) else [name for name, _ in saved]
    layers = [layer for layer in layers if type(layer).__name__ not in ADDED_LAYERS.difference(classes)]
    if [_kind(type(layer).__name__) for layer in layers] != [_kind(name) for name in classes]:
        return False
    states = _unpickle(saved["pickle"].tobytes(), saved["python"], layers) if isinstance(saved, dict) else saved
    if states is None:
        return False
    env.reset()
    for layer, (_, state) in zip(layers, states, strict=True):
        set_attributes(layer, state)
    return True


def _unpickle(pickled: bytes, python: str, layers: list[Any]) -> Layers | None:
    try:
        states = pickles.loads(pickled, python, layers)
        if not pickles.holds_foreign_code(states, python, layers):
            return states
        _warn_of_new_episodes(f"An environment's state_attributes hold code that Python {python} pickled")
    except Exception as error:
        _warn_of_new_episodes(f"An environment's state_attributes cannot be unpickled ({error!r})")
    return None


def _warn_of_new_episodes(cause: str) -> None:
    warnings.warn(f"{cause}, so a resumed run starts new episodes. All else comes back.", RuntimeWarning, stacklevel=1)


def get_statistics(env: VecNormalize | None) -> dict[str, Any] | None:
    return (
        None
        if env is None
        else {name: deepcopy(get_attributes(rms, MOMENTS)) for name, rms in _running_moments(env).items()}
    )


def set_statistics(env: VecNormalize | None, saved: dict[str, Any] | None) -> None:
    running = {} if env is None else _running_moments(env)
    if running.keys() != (saved or {}).keys():
        raise ValueError(
            f"The run's VecNormalize covered {sorted(saved or [])}, but this environment's covers {sorted(running)}. "
            "Wrap the environment as it was for training."
        )
    for name, moments in (saved or {}).items():
        set_attributes(running[name], moments)


def _running_moments(env: VecNormalize) -> dict[str, Any]:
    observed = env.obs_rms if env.norm_obs else {}
    parts = observed if isinstance(observed, dict) else {"": observed}
    return {"returns": env.ret_rms} | {f"observation {key}".strip(): rms for key, rms in parts.items()}


def _kind(name: str) -> str:
    return name.removeprefix("Patched")  # importing the zoo swaps the class of time limits


def _state_attributes(layer: object) -> tuple[str, ...] | None:
    owner = type(layer)
    names = vars(owner).get("state_attributes")
    if isinstance(names, str):
        names = (names,)
    if owner.__module__.partition(".")[0] in LIBRARIES:
        names = STATE_IN_LIBRARIES.get(owner.__name__)
    is_innermost = isinstance(layer, gym.Env) and not isinstance(layer, gym.Wrapper)
    return (*names, "_np_random") if is_innermost and names is not None else names


def _layers(layer: Any) -> Iterator[Any]:
    yield layer
    if isinstance(layer, VecFrameStack):
        stacker = layer.stacked_obs
        yield from getattr(stacker, "sub_stacked_observations", {"": stacker}).values()
    if isinstance(layer, VecEnvWrapper):
        yield from _layers(layer.venv)
    elif isinstance(layer, DummyVecEnv):
        for env in layer.envs:
            yield from _layers(env)
    elif isinstance(layer, gym.Wrapper):
        yield from _layers(layer.env)
