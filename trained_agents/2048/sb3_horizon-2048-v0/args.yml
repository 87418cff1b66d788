algo: c51
env: sb3_horizon/2048-v0
env_kwargs: null
seed: 1
