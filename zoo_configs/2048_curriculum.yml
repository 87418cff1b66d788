# Our strongest 2048 agent: C51 over afterstates, with a wider network, and most training games started from late
# boards.
#
#   python -m rl_zoo3.train --algo c51 --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_curriculum.yml

sb3_horizon/2048-v0:
  policy: sb3_horizon.games.game2048.SurvivalPolicy
  vec_env: sb3_horizon.games.game2048.batch_games
  vec_env_wrapper: sb3_horizon.games.game2048.SurvivalReward
  callback:
    - sb3_horizon.games.game2048.LateStarts
    - sb3_horizon.Checkpoints
  max_evaluations: 5
  n_envs: 512
  n_timesteps: 2.4e7
  learning_rate: lin_1.5e-3
  buffer_size: 300000
  learning_starts: 2000
  batch_size: 512
  train_freq: 1
  target_update_interval: 6400
  gamma: 0.998
  n_steps: 2
  n_atoms: 16
  v_min: 0
  v_max: 500  # 1 / (1 - gamma): the value of never losing
  exploration_initial_eps: 0  # new tiles explore enough
  policy_kwargs: "dict(features_extractor_kwargs=dict(n_filters=64, features_dim=256))"
