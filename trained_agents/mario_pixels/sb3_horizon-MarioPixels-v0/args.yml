algo: c51
env: sb3_horizon/MarioPixels-v0
env_kwargs: null
seed: 1
