# Our best agents on the 2048 paper's budgets: without the rules, and with them.
#
#   sb3-horizon study study_files/2048_tuned.yml

env: sb3_horizon/2048-v0
seeds: [1, 2, 3]
evaluation_episodes: 1000
variants:
  C51 on afterstates:
    algo: c51
    conf_file: zoo_configs/2048_afterstates.yml
  tuned H-DQN:
    algo: hdqn
    conf_file: zoo_configs/2048_tuned_hdqn.yml
  tuned H-DQN, 9,000 games:
    algo: hdqn
    conf_file: zoo_configs/2048_tuned_hdqn.yml
    params: {n_episodes: 9000}
