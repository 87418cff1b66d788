# The tuned H-DQN without each of its parts in turn, and with the symmetries, on 1,000 games.
#
#   sb3-horizon study study_files/2048_hdqn_parts.yml

algo: hdqn
env: sb3_horizon/2048-v0
conf_file: zoo_configs/2048_tuned_hdqn.yml
params: {n_episodes: 1000, n_steps: 5}  # the config has 1, since this study found that better
seeds: [1, 2]
evaluation_episodes: 200
leave_out:
  LSTM: {recurrent: false, sequence_length: 1, burn_in: 0}
  distribution: {distribution: scalar}
  n steps: {n_steps: 1}
  double Q: {double_q: false}
  dueling: {dueling: false}
  noise: {noisy: false, exploration_initial_eps: 0}
  priorities: {prioritized_replay: false}
add:
  symmetries: {symmetries: sb3_horizon.games.game2048.SYMMETRIES}
