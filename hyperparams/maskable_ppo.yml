# What `--algo maskable_ppo` uses unless --conf-file names another file: sb3-contrib's own defaults.

# The wrapper puts the environment's action_masks() into its observations, where evaluations find them.
default:
  policy: MultiInputPolicy
  env_wrapper: sb3_horizon.wrappers.adapt_observations
  n_timesteps: !!float 1e6
