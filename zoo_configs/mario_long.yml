# Rainbow for long runs on Mario: hard stages, many stages, or a fast time. Against the default config it has a wider
# network, a quarter of the training for each step, and an epsilon for each environment.
#
#   python -m rl_zoo3.train --algo rainbow --env sb3_horizon/MarioTiles-v0 --conf-file zoo_configs/mario_long.yml

sb3_horizon/MarioTiles-v0:
  policy: sb3_horizon.games.mario.TilesPolicy
  vec_env: sb3_horizon.threads.ThreadVecEnv
  env_kwargs: {noop_max: 30, patience: 50}
  n_envs: 64
  n_timesteps: 4e5
  learning_rate: lin_2e-3
  buffer_size: 200000
  learning_starts: 2000
  batch_size: 512
  train_freq: 1
  target_update_interval: 1600
  gamma: 0.95
  n_steps: 4
  n_atoms: 21
  norm: layer
  exploration_initial_eps: 0.5  # noise alone did not find the long jump in 1-3
  exploration_final_eps: 0.1
  exploration_fraction: 0.9
  exploration_spread: 7
  policy_kwargs: "dict(features_extractor_kwargs=dict(features_dim=256))"
