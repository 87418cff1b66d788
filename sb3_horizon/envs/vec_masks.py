"""Finding the masks of a ``VecEnv``, and putting them into its observations."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from multiprocessing.connection import Connection
from typing import Any

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from sb3_horizon.envs.masks import MASK_METHOD, as_mask, mask_size, masked_space
from sb3_horizon.envs.spaces import parts_of
from sb3_horizon.envs.vec_envs import LOST_STEP, UNSUPPORTED, has_attr, innermost
from sb3_horizon.functional.masking import MASK_KEY

FINAL_MASK = "terminal_action_mask"  # in the info of a truncated step


def declares_masks(env: VecEnv) -> bool:
    """Whether the environments are known to have an ``action_masks()`` method, even before their first reset."""
    return isinstance(innermost(env), DummyVecEnv | SubprocVecEnv) and env.has_attr(MASK_METHOD)


def gives_masks(env: VecEnv) -> bool:
    """Whether environments that have just been reset have masks, by method or in their infos."""
    return _has_method(env) or any(MASK_KEY in info for info in _reset_infos(env))


def probe_for_masks(env: VecEnv) -> bool:
    """:func:`gives_masks`, after a reset that no ``VecEnvWrapper`` sees. Seeds and options still await the next."""
    base = innermost(env)
    pending = {name: value for name, value in vars(base).items() if name in ("_seeds", "_options")}
    base.reset()
    vars(base).update(pending)
    return gives_masks(env)


def _has_method(env: VecEnv) -> bool:
    try:  # a VecEnv of a user's own may claim every attribute, and answer None
        return has_attr(env, MASK_METHOD) and env.env_method(MASK_METHOD, indices=[0])[0] is not None
    except (*UNSUPPORTED, TypeError, IndexError):
        return declares_masks(env)


def _reset_infos(env: VecEnv) -> list[dict[str, Any]]:
    return vars(innermost(env)).get("reset_infos", [])


class VecActionMasks(VecEnvWrapper):
    """Adds the key ``action_mask`` to observations, from ``action_masks()`` or else from the infos.

    It goes outside all other wrappers, which therefore see the observations that they were made for.
    """

    state_attributes = ()

    def __init__(self, venv: VecEnv) -> None:
        super().__init__(venv, masked_space(venv.observation_space, venv.action_space))
        self._base = innermost(venv)
        self._all_legal = np.ones(mask_size(self.action_space), np.float32)

    @cached_property
    def _by_method(self) -> bool:
        return _has_method(self.venv)  # which needs environments that have been reset

    def reset(self) -> VecEnvObs:
        return self.after_reset(self.venv.reset())

    def after_reset(self, observations: Any) -> dict[str, np.ndarray]:
        """Add the masks to what the wrapped environment's ``reset`` has just given."""
        if not (self._by_method or gives_masks(self.venv)):
            raise ValueError(
                "The model was trained with action masks, but this environment gives none. It needs an "
                f"{MASK_METHOD}() method, or {MASK_KEY!r} in the infos of reset() and step()."
            )
        return self._with_masks(observations, _reset_infos(self.venv))

    def step_async(self, actions: np.ndarray) -> None:
        with keeping_final_masks(self._base, self._by_method):
            self.venv.step_async(actions)

    def step_wait(self) -> VecEnvStepReturn:
        with keeping_final_masks(self._base, self._by_method):
            observations, rewards, dones, infos = self.venv.step_wait()
        current = list(infos)
        for env in np.flatnonzero(dones):
            if not isinstance(self._base, VecEnvWrapper):  # SuperSuit's is one, and merges a reset's info into these
                current[env] = _reset_infos(self.venv)[env]
            self._mask_final_observation(infos[env])
        return self._with_masks(observations, current), rewards, dones, infos

    def _with_masks(self, observations: Any, infos: list[dict[str, Any]]) -> dict[str, np.ndarray]:
        masks = self.venv.env_method(MASK_METHOD) if self._by_method else [info.get(MASK_KEY) for info in infos]
        return {**parts_of(observations), MASK_KEY: np.stack([self._read(mask) for mask in masks])}

    def _mask_final_observation(self, info: dict[str, Any]) -> None:
        mask = info.pop(FINAL_MASK, info.get(MASK_KEY))
        if (final := info.get("terminal_observation")) is None:
            return
        info["terminal_observation"] = {**parts_of(final), MASK_KEY: self._read(mask)}
        if mask is None and self._by_method and info.get("TimeLimit.truncated") and not info.get(LOST_STEP):
            info[LOST_STEP] = True  # an illegal action might win its target
            warnings.warn(
                f"{type(self._base).__name__} resets before the mask of a truncated episode's last state can be read, "
                f"so Q-learners leave that step out. Put the mask in the step's info as {MASK_KEY!r} to keep it.",
                stacklevel=1,
            )

    def _read(self, mask: Any) -> np.ndarray:
        return self._all_legal if mask is None else as_mask(mask, self.action_space)


@contextmanager
def keeping_final_masks(base: VecEnv, by_method: bool) -> Iterator[None]:
    """In this block, SB3's own ``VecEnv`` classes note the mask of a truncated episode's last state before they reset.

    Their environments are only stood in for meanwhile, so that the user finds ``envs`` as they built it.
    """
    stand_ins: dict[str, list[Any]] = {}
    if isinstance(base, DummyVecEnv):
        stand_ins["envs"] = [_KeepFinalMask(env, by_method) for env in base.envs]
    elif isinstance(base, SubprocVecEnv):
        stand_ins["remotes"] = [_RemoteSteps(remote, by_method) for remote in base.remotes]
    originals = {name: getattr(base, name) for name in stand_ins}
    try:
        vars(base).update(stand_ins)
        yield
    finally:
        vars(base).update(originals)


class _KeepFinalMask(gym.Wrapper):
    def __init__(self, env: gym.Env, by_method: bool) -> None:
        super().__init__(env)
        self.by_method = by_method

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if truncated and not terminated:
            mask = self.env.get_wrapper_attr(MASK_METHOD)() if self.by_method else info.get(MASK_KEY)
            if mask is not None:
                info = {**info, FINAL_MASK: deepcopy(mask)}  # the reset may write into the same array
        return observation, reward, terminated, truncated, info


class _RemoteSteps:
    """A worker's pipe, on which a step and its reset are separate calls. Workers still step at the same time."""

    def __init__(self, remote: Connection, by_method: bool) -> None:
        self.remote, self.by_method = remote, by_method

    def send(self, message: tuple[str, Any]) -> None:
        command, action = message
        self.remote.send(("env_method", ("step", (action,), {})) if command == "step" else message)

    def recv(self) -> tuple[Any, ...]:
        observation, reward, terminated, truncated, info = self.remote.recv()
        info["TimeLimit.truncated"], reset_info = truncated and not terminated, {}
        if info["TimeLimit.truncated"] and self.by_method:
            info[FINAL_MASK] = self._call(MASK_METHOD)
        if terminated or truncated:
            info["terminal_observation"] = observation
            observation, reset_info = self._call("reset")
        return observation, reward, terminated or truncated, info, reset_info

    def _call(self, method: str) -> Any:
        self.remote.send(("env_method", (method, (), {})))
        return self.remote.recv()
