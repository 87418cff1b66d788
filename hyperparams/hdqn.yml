sb3_horizon/2048-v0:
  policy: sb3_horizon.games.game2048.ConvBoardPolicy
  vec_env: sb3_horizon.games.game2048.batch_games
  symmetries: sb3_horizon.games.game2048.SYMMETRIES
  n_envs: 64
  n_episodes: 5000
  n_timesteps: !!float 5e7
  learning_rate: lin_1e-3
  buffer_size: 100000
  learning_starts: 5000
  batch_size: 256
  train_freq: 1
  gamma: 0.99
  target_update_interval: 3200
  sequence_length: 5
  burn_in: 1
  noise_std: 0.05
  policy_kwargs: "dict(lstm_hidden_size=64, lstm_bypass=True)"
