"""The learner's handle on one actor, which it replaces when that dies."""

import warnings
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium as gym
import ray
from ray.exceptions import ObjectLostError, OutOfMemoryError, RayActorError

from sb3_horizon.distributed.actor import Environments, pack
from sb3_horizon.distributed.monitors import MonitorFiles

DEATHS = (RayActorError, ObjectLostError, OutOfMemoryError)
MOST_DEATHS_IN_A_ROW = 3


class Worker:
    """Requests are sent first and received later, so that all workers answer side by side.

    :param rows: which of the ``VecEnv``'s environments it holds
    :param options: Ray's, for its actor
    """

    description: tuple[gym.Space, gym.Space, dict[str, Any]]  # the environments' spaces and metadata

    def __init__(
        self, env_fns: list[Callable[[], gym.Env]], rows: range, options: dict[str, Any], files: MonitorFiles
    ) -> None:
        self.rows, self._files = rows, files
        self._actor_class = ray.remote(Environments).options(**{"num_cpus": 0} | options)
        self._packed = pack([env_fns[row] for row in rows])
        self.attributes: dict[tuple[str, int], Any] = {}  # what set_attr gave each environment
        self.has_lost_episodes = False
        self._n_deaths = 0  # since its last step
        self._start()

    def send(self, *request: Any) -> None:
        self._request, self._reply = request, self.actor.answer.remote(*request)

    def receive(self) -> Any:
        """The answer. If the actor has died, a new one gives it, but a step's answer is then None."""
        request = self._request
        try:
            result, messages = deepcopy(ray.get(self._reply))  # whose arrays are read-only
        except DEATHS as death:
            self._replace(death)
            if request[0] == "step":
                return None
            if request[0] == "start":
                return self.description
            self.send(*request)
            return self.receive()
        self._files.write(messages)
        if request[0] == "step":
            self._n_deaths = 0
        elif request[0] == "start":
            self.description = result
        return result

    def ask(self, *request: Any) -> Any:
        self.send(*request)
        return self.receive()

    def _start(self) -> None:
        self.actor: Any = self._actor_class.remote()
        self.send("start", *self._packed)

    def _replace(self, death: Exception) -> None:
        name = f"The worker with environments {self.rows[0]} to {self.rows[-1]}"
        self._n_deaths += 1
        if self._n_deaths >= MOST_DEATHS_IN_A_ROW:
            raise RuntimeError(f"{name} has died {self._n_deaths} times without taking a step.") from death
        warnings.warn(f"{name} died. It is replaced, and its episodes are cut short.", RuntimeWarning, stacklevel=1)
        self.has_lost_episodes = True
        self._start()
        self.receive()
        for (attribute, index), value in self.attributes.items():
            self.ask("set_attr", attribute, value, [index])
        self.ask("reset", [None] * len(self.rows), [{}] * len(self.rows))  # so that they can answer before a step
