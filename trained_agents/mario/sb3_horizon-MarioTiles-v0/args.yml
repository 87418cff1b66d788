algo: c51
env: sb3_horizon/MarioTiles-v0
env_kwargs: null
seed: 3
