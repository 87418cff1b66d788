"""What lies between an environment and a learner: masks, wrappers, adapters and a threaded ``VecEnv``."""
