# The 2048 paper's table: each of its agents trains on 5,000 games, and then plays 1,000 greedy ones.
# The paper updates once in 4 steps. Here it is once in n_envs steps, so that the study takes an hour on two cores,
# and the learning rate and tau are the top of the paper's ranges. For its own rate of updates, delete n_envs.
#
#   sb3-horizon study study_files/2048_paper.yml

env: sb3_horizon/2048-v0
seeds: [1, 2, 3]
evaluation_episodes: 1000
variants:
  DQN:
    algo: rainbow
    conf_file: zoo_configs/2048_paper_dqn.yml
    params: {n_envs: 16, learning_rate: 1e-3, tau: 0.01}
  PPO:
    algo: ppo
    conf_file: zoo_configs/2048_sb3_ppo.yml
  appendix:
    algo: rainbow
    conf_file: zoo_configs/2048_paper_appendix.yml
    params: {n_envs: 16, learning_rate: 1e-3, tau: 0.01}
  H-DQN:
    algo: hdqn
    conf_file: zoo_configs/2048_paper_hdqn.yml
    params: &hdqn
      n_envs: 48
      learning_rate: lin_1e-3
      tau: 0.01
      sequence_length: 10
      burn_in: 2
      # The paper's section 3.3 gives it 16 exponents, and its section 4.1 the one-hot board.
      policy: sb3_horizon.games.game2048.OneHotBoardPolicy
      policy_kwargs: dict(net_arch=[256, 64], lstm_hidden_size=64)
  QR-DQN:
    algo: c51
    conf_file: zoo_configs/2048_paper_qrdqn.yml
    params: {n_envs: 32, learning_rate: lin_1e-3, tau: 0.01}
  H-DQN, 9,000 games:
    algo: hdqn
    conf_file: zoo_configs/2048_paper_hdqn.yml
    params: {<<: *hdqn, n_episodes: 9000}
