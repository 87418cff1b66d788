"""Training for the length of a game, in place of its points."""

import numpy as np
from stable_baselines3.common.vec_env import VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn


class SurvivalReward(VecEnvWrapper):
    """Pays 1 for each move. It goes outside ``Monitor`` or ``VecMonitor``, so reported scores stay the game's own.

    Each move adds a tile, so a longer game has a higher score. But points come in rare, large merges, whose timing a
    value has to foresee, whereas this value only falls with the risk of losing. Use a policy that masks illegal moves.
    """

    state_attributes = ()

    def reset(self) -> VecEnvObs:
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations, points, dones, infos = self.venv.step_wait()
        return observations, np.ones_like(points), dones, infos
