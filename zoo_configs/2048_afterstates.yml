# C51 that knows the rules: it scores the slid board of each move with one shared network. New tiles explore enough.
#
#   python -m rl_zoo3.train --algo c51 --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_afterstates.yml

gymnasium_2048/TwentyFortyEight-v0: &afterstates
  policy: sb3_horizon.games.game2048.AfterstatePolicy
  n_envs: 64
  n_timesteps: 2.5e6
  learning_rate: lin_1e-3
  buffer_size: 100000
  learning_starts: 2000
  batch_size: 256
  train_freq: 1
  target_update_interval: 3200
  gamma: 0.997
  n_steps: 3
  value_rescaling: true
  exploration_initial_eps: 0

sb3_horizon/2048-v0:
  <<: *afterstates
  vec_env: sb3_horizon.games.game2048.batch_games
