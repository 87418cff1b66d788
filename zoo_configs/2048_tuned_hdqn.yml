# Horizon-DQN, tuned for the 2048 paper's 5,000 games. Of the rules, it knows only which moves are legal.
#
#   python -m rl_zoo3.train --algo hdqn --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_tuned_hdqn.yml

gymnasium_2048/TwentyFortyEight-v0: &tuned
  policy: sb3_horizon.games.game2048.ConvBoardPolicy
  n_envs: 128
  n_episodes: 5000
  n_timesteps: 5e7  # only a ceiling
  learning_rate: lin_8e-4  # at 2e-3, two seeds of three never came to favour one side, and stayed near 4,500
  buffer_size: 100000
  learning_starts: 2000
  batch_size: 256
  train_freq: 1
  target_update_interval: 1280
  n_steps: 1  # longer returns learn more slowly
  n_atoms: 21
  noise_std: 0.05
  noisy_torso: false
  sequence_length: 6
  burn_in: 2
  policy_kwargs: "dict(lstm_bypass=True, lstm_hidden_size=32)"

sb3_horizon/2048-v0:
  <<: *tuned
  vec_env: sb3_horizon.games.game2048.batch_games
