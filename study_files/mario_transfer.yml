# The Mario paper's transfer design: one agent trains on four stages, and is then tested and fine-tuned on others and in
# the whole game. It also trains on in its own stages, with a reward for the flag.
#
#   sb3-horizon study study_files/mario_transfer.yml

algo: rainbow
env: sb3_horizon/MarioTiles-v0
conf_file: zoo_configs/mario_long.yml
seeds: [1]
evaluation_episodes: 100
variants:
  world 1:
    env_kwargs: {stages: [1-1, 1-2, 1-3, 1-4]}
    params: {n_timesteps: 1.5e6}
transfer:
  a reward for the flag:
    env_kwargs: {stages: [1-1, 1-2, 1-2, 1-3, 1-4], flag_reward: 800}
    fine_tune: {n_timesteps: 8e5, learning_rate: lin_1e-3, gamma: 0.98, n_steps: 6}
  2-1:
    env_kwargs: {stages: 2-1}
    fine_tune: &short {n_timesteps: 5e4, learning_rate: lin_5e-4, exploration_initial_eps: 0.1}
  4-1: {env_kwargs: {stages: 4-1}, fine_tune: *short}
  the whole game: {env_kwargs: {stages: game}, fine_tune: *short}
