# The 2048 paper's QR-DQN, as our learner: two convolutions, 51 quantiles and the monotonicity bonus. The paper gives
# no layer sizes, and where it tuned a value without giving it, ours is from its range.
#
#   python -m rl_zoo3.train --algo c51 --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_paper_qrdqn.yml

sb3_horizon/2048-v0: &paper
  policy: sb3_horizon.games.game2048.TwoConvBoardPolicy
  env_wrapper: sb3_horizon.games.game2048.MonotonicityBonus
  distribution: quantile
  n_envs: 4
  train_freq: 1
  n_episodes: 5000
  n_timesteps: !!float 5e7  # only a ceiling: the run ends after n_episodes
  buffer_size: 1000000
  learning_starts: 5000
  learning_rate: !!float 3e-4
  cooldown: 0
  batch_size: 256
  tau: 0.005
  target_update_interval: 4
  gamma: 0.95
  exploration_decay: !!float 1e-4
  exploration_final_eps: 0.05
  policy_kwargs: "dict(features_extractor_kwargs=dict(n_filters=32))"

gymnasium_2048/TwentyFortyEight-v0: *paper
