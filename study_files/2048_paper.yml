# The 2048 paper's table: each of its agents trains on 5,000 games, and then plays 1,000 greedy ones.
# The Q-learners update once in 16 steps, and not once in 4, so that the study takes an hour. For the paper's own
# rate, delete n_envs below. The learning rate and tau are the top of the paper's ranges, to make up for that.
#
#   sb3-horizon study study_files/2048_paper.yml

env: sb3_horizon/2048-v0
seeds: [1, 2, 3]
evaluation_episodes: 1000
variants:
  DQN:
    algo: rainbow
    conf_file: zoo_configs/2048_paper_dqn.yml
    params: &fewer_updates {n_envs: 16, learning_rate: 1e-3, tau: 0.01}
  PPO:
    algo: ppo
    conf_file: zoo_configs/2048_sb3_ppo.yml
  appendix:
    algo: rainbow
    conf_file: zoo_configs/2048_paper_appendix.yml
    params: *fewer_updates
  QR-DQN:
    algo: c51
    conf_file: zoo_configs/2048_paper_qrdqn.yml
    params: &fewest_updates {n_envs: 32, learning_rate: 1e-3, tau: 0.01}
