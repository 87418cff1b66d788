"""An exploration rule and a schedule of your own: Boltzmann exploration, with a falling temperature."""

import torch as th
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.utils import LinearSchedule

from sb3_horizon import Rainbow
from sb3_horizon.functional.masking import greedy_actions


class Boltzmann:
    """Draws each legal action in proportion to exp(value / temperature)."""

    def __call__(self, values: th.Tensor, legal: th.Tensor | None, temperature: th.Tensor) -> th.Tensor:
        gumbel = -th.empty_like(values).exponential_().log()
        return greedy_actions(values + temperature.unsqueeze(1) * gumbel, legal)


temperature = LinearSchedule(1.0, 0.05, end_fraction=0.5)  # any function of the progress that remains
model = Rainbow(
    "MlpPolicy", "CartPole-v1", noisy=False, exploration_rule=Boltzmann(), exploration_decay=temperature, seed=0
).learn(12_000)
print(f"Mean return: {evaluate_policy(model, model.get_env())[0]:.0f}")
