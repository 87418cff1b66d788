# The Mario paper's way of tuning: one parameter at a time, keeping the best value of each for the next.
#
#   sb3-horizon study study_files/mario_coordinate_descent.yml

algo: rainbow
env: sb3_horizon/MarioTiles-v0
params: {n_timesteps: 2.5e4}
seeds: [1, 2]
evaluation_episodes: 20
coordinate_descent:
  learning_rate: [lin_2.5e-4, lin_7e-4, lin_2e-3]
  gamma: [0.9, 0.97, 0.99]
  n_steps: [3, 5, 10]
