# The 2048 paper's tuning protocol, with the ranges of its Table 1: 20 trials of 500 games, each scored by the mean
# largest tile of its last 50. The best values go to best.yml, with the full budget of 5,000 games.
#
#   sb3-horizon study study_files/2048_optuna.yml
#   python -m rl_zoo3.train --algo hdqn --env sb3_horizon/2048-v0 --conf-file logs/studies/2048_optuna/best.yml

algo: hdqn
env: sb3_horizon/2048-v0
conf_file: zoo_configs/2048_paper_hdqn.yml
params: {exploration_initial_eps: 1.0, exploration_final_eps: 0.05}
seeds: [1]
optuna:
  trials: 20
  params: {n_episodes: 500}
  score: largest_tile
  last_episodes: 50
  ranges:
    learning_rate: {low: 1e-5, high: 1e-3, log: true}
    batch_size: [256, 512, 1024]
    gamma: {low: 0.90, high: 0.999}
    tau: {low: 1e-4, high: 1e-2}
    exploration_decay: {low: 1e-6, high: 1e-4, log: true}
