"""The process that holds some environments of a ``RayVecEnv``."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common import monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from sb3_horizon.distributed.monitors import Message, RemoteWriter
from sb3_horizon.envs.vec_masks import declares_masks, keeping_final_masks


def pack(env_fns: list[Callable[[], gym.Env]]) -> tuple[bytes, list[EnvSpec]]:
    """The functions, and the registrations of the ids that they name, which a new process may not know."""
    pickled = cloudpickle.dumps(env_fns)
    return pickled, [spec for env_id, spec in gym.registry.items() if env_id.encode() in pickled]


class Environments:
    """A ``DummyVecEnv``, so that transitions are the same as with one."""

    envs: DummyVecEnv

    def answer(self, method: str, *args: Any) -> tuple[Any, list[Message]]:
        """Call one of these methods, or else one of the ``DummyVecEnv``'s."""
        args = deepcopy(args)  # Ray delivers arrays read-only
        result = (getattr(self, method, None) or getattr(self.envs, method))(*args)
        messages, RemoteWriter.outbox[:] = RemoteWriter.outbox[:], []
        return result, messages

    def start(self, pickled: bytes, specs: list[EnvSpec]) -> tuple[gym.Space, gym.Space, dict[str, Any]]:
        monitor.ResultsWriter = RemoteWriter  # type: ignore[misc, assignment]
        gym.registry.update({spec.id: spec for spec in specs})
        self.envs = DummyVecEnv(cloudpickle.loads(pickled))
        self._has_mask_method = declares_masks(self.envs)
        return self.envs.observation_space, self.envs.action_space, self.envs.metadata

    def reset(self, seeds: list[int | None], options: list[dict[str, Any]]) -> tuple[Any, list[dict[str, Any]]]:
        self.envs._seeds, self.envs._options = seeds, options
        return self.envs.reset(), self.envs.reset_infos

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        with keeping_final_masks(self.envs, self._has_mask_method):
            return *self.envs.step(actions), self.envs.reset_infos

    def call(self, indices: list[int], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        return self.envs.env_method(name, *args, indices=indices, **kwargs)
