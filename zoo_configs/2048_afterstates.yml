# C51 over afterstates, on the 2048 paper's budget of 5,000 games: 4,744 are played to the end, and 256 are then under
# way.
#
#   python -m rl_zoo3.train --algo c51 --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_afterstates.yml

gymnasium_2048/TwentyFortyEight-v0: &afterstates
  policy: sb3_horizon.games.game2048.SurvivalPolicy
  vec_env_wrapper: sb3_horizon.games.game2048.SurvivalReward
  max_evaluations: 50
  n_envs: 256
  n_episodes: 4744
  n_timesteps: 5e7  # only a ceiling
  learning_rate: lin_1.5e-3
  buffer_size: 100000
  learning_starts: 2000
  batch_size: 256
  train_freq: 1
  target_update_interval: 3200
  gamma: 0.998
  n_steps: 2
  n_atoms: 16
  v_min: 0
  v_max: 500  # 1 / (1 - gamma): the value of never losing
  exploration_initial_eps: 0  # new tiles explore enough
  policy_kwargs: "dict(features_extractor_kwargs=dict(n_filters=64, features_dim=256))"

sb3_horizon/2048-v0:
  <<: *afterstates
  vec_env: sb3_horizon.games.game2048.batch_games
