"""Random network distillation: the novelty bonus, and PPO with it."""
