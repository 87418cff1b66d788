# The Mario paper's first design: double DQN on 1-1, with each of Rainbow's parts added to it in turn.
#
#   sb3-horizon study study_files/mario_parts.yml

algo: rainbow
env: sb3_horizon/MarioTiles-v0
params: {dueling: false, noisy: false, prioritized_replay: false, n_steps: 1, distribution: scalar}
seeds: [1, 2]
evaluation_episodes: 20
add:
  dueling: {dueling: true}
  noise: {noisy: true}
  priorities: {prioritized_replay: true}
  n steps: {n_steps: 5}
  C51, support of ±10: {distribution: categorical, v_min: -10, v_max: 10}
  C51, fitted support: {distribution: categorical}
  RND: {rnd: true}
