"""How a Q-learner explores: the schedules of epsilon, the rule that acts on it, and the novelty bonus."""
