"""A value head of your own: HL-Gauss (Farebrother et al., 2024), which regresses by classifying."""

import torch as th
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon import Rainbow
from sb3_horizon.networks.heads import CategoricalHead


class HLGauss(CategoricalHead):
    """The target is one number, smeared over the atoms by a normal distribution. The support still fits itself."""

    deviation = 0.75  # in gaps between atoms

    def target(self, rewards: th.Tensor, discounts: th.Tensor, next_outputs: th.Tensor) -> th.Tensor:
        atoms = self.encode(self.atoms)
        returns = self.encode(rewards + discounts * self.expectation(next_outputs))
        edges = (atoms[1:] + atoms[:-1]) / 2
        below = th.special.ndtr((edges - returns.unsqueeze(1)) / (self.deviation * (atoms[1] - atoms[0])))
        return th.diff(below, prepend=th.zeros_like(below[:, :1]), append=th.ones_like(below[:, :1]))


model = Rainbow("MlpPolicy", "CartPole-v1", distribution=HLGauss, seed=0).learn(12_000)
print(f"Mean return: {evaluate_policy(model, model.get_env())[0]:.0f}")
