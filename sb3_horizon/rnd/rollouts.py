"""Rollouts that outlive an interrupt."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch as th
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import obs_as_tensor

from sb3_horizon.checks import check_finite
from sb3_horizon.envs.vec_envs import RESET_STEP
from sb3_horizon.interrupts import Interrupts
from sb3_horizon.replay.observations import get_rows, map_parts


class Rollout(BaseCallback):
    """Follows SB3's collection, so that a rollout which was stopped can go on. SB3 itself would drop it.

    It runs after the user's callbacks, when a step is about to be stored.
    """

    model: Any

    def __init__(self) -> None:
        super().__init__()
        self.interrupts = Interrupts()
        self.final_observations: dict[int, Any] = {}  # by their row in the rollout
        self.outcomes: dict[int, Any] = {}  # each step's raw rewards, its terminations, and its mere resets
        self.is_open = False  # the buffer holds steps that have not been learnt from
        self.is_mid_step = False  # the environments may have moved on from the model's last observation
        self._kept: dict[str, Any] = {}
        self._hook = ExitStack()

    def steps_left(self, buffer: RolloutBuffer) -> int:
        """Begin a rollout, or go on with the open one."""
        if not self.is_open:
            self.final_observations.clear()
            self.outcomes.clear()
        self._kept = contents(buffer) if self.is_open else {}
        return buffer.buffer_size - self._kept.get("pos", 0)

    def cut(self) -> None:
        """End the episodes under way at the last stored step, as a time limit would. The environments are to reset."""
        model, buffer = self.model, self.model.rollout_buffer
        if buffer.pos == 0:
            return
        goes_on, first_row = np.flatnonzero(np.logical_not(model._last_episode_starts)), buffer.pos * model.n_envs
        with th.no_grad():
            last = map_parts(lambda part: np.array(part, order="C"), model._last_obs)
            values = model.policy.predict_values(obs_as_tensor(last, model.device)).cpu().numpy()[:, 0]
        if not buffer.full:  # or else its returns have been worked out
            buffer.rewards[buffer.pos - 1, goes_on] += model.gamma * values[goes_on]
        stored = {row: final for row, final in self.final_observations.items() if row < first_row}
        self.final_observations = stored | {first_row - model.n_envs + env: get_rows(last, env) for env in goes_on}

    @contextmanager
    def collecting(self) -> Iterator[None]:
        self.is_mid_step = True
        try:
            yield
        finally:
            self._restore()  # in case a callback raised before this one was called
            self._hook.close()

    def _between_steps(self, *_: object) -> None:
        self._hook.close()
        self.is_mid_step = False
        self.interrupts.deliver()
        self.is_mid_step = True

    def _restore(self) -> None:
        vars(self.model.rollout_buffer).update(self._kept)
        self._kept = {}

    def _on_rollout_start(self) -> None:
        self._restore()  # SB3 has just emptied the buffer
        self.is_open = True

    def _on_step(self) -> bool:
        step, model = self.locals, self.model
        check_finite("a reward", step["rewards"], self.num_timesteps)
        check_finite("an observation", step["new_obs"], self.num_timesteps)
        rewards = model._vec_normalize_env.get_original_reward() if model._vec_normalize_env else step["rewards"].copy()
        truncated = [info.get("TimeLimit.truncated", False) for info in step["infos"]]
        resets = [RESET_STEP in info for info in step["infos"]]
        self.outcomes[model.rollout_buffer.pos] = rewards, np.greater(step["dones"], truncated), resets
        for env, info in enumerate(step["infos"]):
            if (final := info.get("terminal_observation")) is not None:
                batch = map_parts(lambda part: np.asarray(part)[None], final)
                check_finite("a last observation", batch, self.num_timesteps)
                self.final_observations[model.rollout_buffer.pos * model.n_envs + env] = final
        if model.rollout_buffer.pos + 1 < model.n_steps:
            # SB3 has no callback once a step is stored, but its next act is to call the policy.
            self.interrupts.are_barred = True
            self._hook.enter_context(model.policy.register_forward_pre_hook(self._between_steps))
        return True

    def _on_rollout_end(self) -> None:
        self.is_mid_step = False


def contents(buffer: RolloutBuffer) -> dict[str, Any]:
    """What ``vars(buffer).update`` brings back after a reset or an update, which replace arrays but write to none."""
    return {name: dict(value) if isinstance(value, dict) else value for name, value in vars(buffer).items()}
