"""Stepping environments on a Ray cluster."""

import contextlib
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
import ray
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvObs, VecEnvStepReturn

from sb3_horizon.checks import check_number
from sb3_horizon.distributed.cluster import connect, core_places, count_room
from sb3_horizon.distributed.monitors import MonitorFiles
from sb3_horizon.distributed.worker import DEATHS, Worker
from sb3_horizon.envs.vec_envs import LOST_STEP


class RayVecEnv(VecEnv):
    """A ``VecEnv`` whose environments live in Ray actors. It gives the transitions that ``DummyVecEnv`` would.

    A worker that dies is replaced. Its episodes end as truncations at their last observations, with a reward of 0 and
    with ``info["lost_step"]`` true.

    :param env_fns: functions that make the environments
    :param n_workers: the actors that share them. By default there is one for each of the cluster's cores.
    :param address: the cluster's, by default ``$RAY_ADDRESS``. Without either, one starts on this machine.
    :param actor_options: Ray's options for each actor, such as ``{"num_cpus": 1}`` or ``{"num_gpus": 0.25}``. Ray
        then places them. By default they are spread over the cores, and reserve none.
    """

    def __init__(
        self,
        env_fns: list[Callable[[], gym.Env]],
        n_workers: int | None = None,
        address: str | None = None,
        actor_options: dict[str, Any] | None = None,
    ) -> None:
        self.num_envs = check_number("The number of environments", len(env_fns), 1, math.inf)
        if n_workers is not None:
            n_workers = check_number("n_workers", n_workers, 1, math.inf, is_count=True)
        connect(address)
        places, room = core_places(), count_room(actor_options or {})
        n_workers = min(n_workers or max(min(len(places), room), 1), self.num_envs)
        if n_workers > room:
            raise ValueError(f"The cluster has room for {room} actors with {actor_options}, but not for {n_workers}.")
        self._files, options = MonitorFiles(), itertools.cycle([actor_options] if actor_options else places)
        shares = (range(rows[0], rows[-1] + 1) for rows in np.array_split(range(self.num_envs), n_workers))
        self.workers = [Worker(env_fns, rows, next(options), self._files) for rows in shares]
        (observation_space, action_space, metadata), *_ = [worker.receive() for worker in self.workers]
        super().__init__(self.num_envs, observation_space, action_space)
        self.metadata = metadata
        self._observations: dict[Worker, VecEnvObs] = {}  # the latest
        self._new_seeds = np.random.default_rng()  # for the environments that replace lost ones

    def reset(self) -> VecEnvObs:
        if self._seeds[0] is not None:
            self._new_seeds = np.random.default_rng(self._seeds)  # type: ignore[arg-type]
        for worker in self.workers:
            worker.send("reset", *([each[row] for row in worker.rows] for each in (self._seeds, self._options)))
        self.reset_infos = []
        for worker in self.workers:
            self._observations[worker], reset_infos = worker.receive()
            self.reset_infos += reset_infos
            worker.has_lost_episodes = False
        self._reset_seeds()
        self._reset_options()
        return _map_arrays(_join, *self._observations.values())

    def step_async(self, actions: np.ndarray) -> None:
        if len(actions) != self.num_envs:
            raise ValueError(f"Expected an action for each of {self.num_envs} environments, not {len(actions)}.")
        for worker in self.workers:
            if not worker.has_lost_episodes:
                worker.send("step", np.asarray(actions[worker.rows.start : worker.rows.stop]))

    def step_wait(self) -> VecEnvStepReturn:
        steps = [(not worker.has_lost_episodes and worker.receive()) or self._cut(worker) for worker in self.workers]
        observations, rewards, dones, infos, reset_infos = zip(*steps, strict=True)
        self._observations = dict(zip(self.workers, observations, strict=True))
        self.reset_infos = [info for own in reset_infos for info in own]
        return (
            _map_arrays(_join, *observations),
            _join(*rewards),
            _join(*dones),
            [info for own in infos for info in own],
        )

    def _cut(self, worker: Worker) -> tuple[Any, ...]:
        """The step that ends a dead worker's episodes, and starts those of the new one."""
        size, last = len(worker.rows), self._observations[worker]
        observations, reset_infos = worker.ask(
            "reset", self._new_seeds.integers(2**31, size=size).tolist(), [{}] * size
        )
        worker.has_lost_episodes = False
        finals = (_map_arrays(lambda part, index=index: part[index], last) for index in range(size))
        infos = [{"terminal_observation": final, "TimeLimit.truncated": True, LOST_STEP: True} for final in finals]
        return observations, np.zeros(size, np.float32), np.ones(size, bool), infos, reset_infos

    def close(self) -> None:
        workers, self.workers = self.workers, []
        try:
            for worker in workers if ray.is_initialized() else []:
                with contextlib.suppress(*DEATHS):
                    self._files.write(ray.get(worker.actor.answer.remote("close"))[1])
                ray.kill(worker.actor)
        finally:
            self._files.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return [image for worker in self.workers for image in worker.ask("get_images")]

    def has_attr(self, attr_name: str) -> bool:
        return all(worker.ask("has_attr", attr_name) for worker in self.workers)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._ask_each(indices, lambda own: ("get_attr", attr_name, own))

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for worker, own in self._group(indices).items():
            worker.ask("set_attr", attr_name, value, own)
            worker.attributes |= {(attr_name, index): value for index in own}

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        return self._ask_each(indices, lambda own: ("call", own, method_name, args, kwargs))

    def env_is_wrapped(self, wrapper_class: type[gym.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return self._ask_each(indices, lambda own: ("env_is_wrapped", wrapper_class, own))

    def _ask_each(self, indices: VecEnvIndices, request: Callable[[list[int]], tuple[Any, ...]]) -> list[Any]:
        """An answer for each environment, in the order of ``indices``."""
        indices = list(self._get_indices(indices))
        groups = self._group(indices)
        for worker, own in groups.items():
            worker.send(*request(own))
        answers = {worker: iter(worker.receive()) for worker in groups}
        return [next(answers[self._place(index)[0]]) for index in indices]

    def _group(self, indices: VecEnvIndices) -> dict[Worker, list[int]]:
        groups: dict[Worker, list[int]] = {}
        for worker, own in map(self._place, self._get_indices(indices)):
            groups.setdefault(worker, []).append(own)
        return groups

    def _place(self, index: int) -> tuple[Worker, int]:
        row = range(self.num_envs)[index]
        return next((worker, worker.rows.index(row)) for worker in self.workers if row in worker.rows)


def _join(*arrays: np.ndarray) -> np.ndarray:
    return np.concatenate(arrays)


def _map_arrays(function: Callable[..., Any], *batches: Any) -> Any:
    """Over the matching parts of observations, which SB3 allows to be arrays, or dicts or tuples of them."""
    if isinstance(batches[0], dict):
        return type(batches[0])((key, function(*(batch[key] for batch in batches))) for key in batches[0])
    return tuple(map(function, *batches)) if isinstance(batches[0], tuple) else function(*batches)
