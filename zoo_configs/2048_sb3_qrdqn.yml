# sb3-contrib's own QR-DQN, with the 2048 paper's two convolutions, 51 quantiles and monotonicity bonus. The paper
# gives no layer sizes, and where it tuned a value without giving it, ours is from its range.
#
#   python -m rl_zoo3.train --algo qrdqn --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_sb3_qrdqn.yml

sb3_horizon/2048-v0: &paper
  policy: sb3_horizon.games.game2048.baselines.QRDQNBoardPolicy
  env_wrapper: sb3_horizon.games.game2048.MonotonicityBonus
  n_envs: 4
  train_freq: 1
  callback:
    - stable_baselines3.common.callbacks.StopTrainingOnMaxEpisodes:
        max_episodes: 1250  # for each environment
  n_timesteps: !!float 5e6  # a ceiling, which exploration_fraction is a share of
  buffer_size: 1000000
  learning_starts: 5000
  learning_rate: !!float 3e-4
  batch_size: 256
  tau: 0.005
  target_update_interval: 4
  exploration_fraction: 0.04
  exploration_final_eps: 0.05

gymnasium_2048/TwentyFortyEight-v0: *paper
