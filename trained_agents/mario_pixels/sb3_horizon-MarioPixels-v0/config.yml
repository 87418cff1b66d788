env_kwargs:
  noop_max: 30
  stages:
  - 1-1
n_timesteps: 0
