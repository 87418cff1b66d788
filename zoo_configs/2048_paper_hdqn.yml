# Horizon-DQN as the 2048 paper describes it: an MLP from the 16 exponents to 64 features, an LSTM of 64, the
# monotonicity bonus, 5,000 games, a buffer of a million, and one update for every four steps.
# The paper tuned its learning rate, batch size, discount and target rate without giving the results, and gives no
# sequence length, burn-in or support. Those values are ours, from its ranges where it has them.
#
#   python -m rl_zoo3.train --algo hdqn --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_paper_hdqn.yml

sb3_horizon/2048-v0: &paper
  policy: sb3_horizon.games.game2048.Log2BoardPolicy
  env_wrapper: sb3_horizon.games.game2048.MonotonicityBonus
  n_envs: 4
  train_freq: 1
  n_episodes: 5000
  n_timesteps: !!float 5e7  # only a ceiling: the run ends after n_episodes
  buffer_size: 1000000
  learning_starts: 5000
  learning_rate: !!float 3e-4
  cooldown: 0
  batch_size: 256
  sequence_length: 20
  gamma: 0.99
  tau: 0.005
  target_update_interval: 4
  policy_kwargs: "dict(net_arch=[64, 64], lstm_hidden_size=64)"

gymnasium_2048/TwentyFortyEight-v0: *paper
