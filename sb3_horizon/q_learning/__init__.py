"""The one Q-learner, its policy, and the algorithms that are sets of defaults over it."""
