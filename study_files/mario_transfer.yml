# The Mario paper's transfer design: one agent trains on four stages, and is then tested and fine-tuned on others and in
# the whole game.
#
#   sb3-horizon study study_files/mario_transfer.yml

algo: rainbow
env: sb3_horizon/MarioTiles-v0
conf_file: zoo_configs/mario_long.yml
seeds: [1]
evaluation_episodes: 120
variants:
  world 1:
    env_kwargs:
      stages: [1-1, 1-2, 1-3, 1-3, 1-3, 1-4]  # early deaths would leave 1-3 a tenth of the steps
      flag_reward: 1000
    params:
      n_timesteps: 1.5e6
      gamma: 0.98
      n_steps: 6
      n_atoms: 41
      exploration_initial_eps: 0.2
      exploration_final_eps: 0.05
      exploration_spread: 3
      exploration_hold: 16
transfer:
  2-1:
    env_kwargs: {stages: 2-1}
    fine_tune: &short {n_timesteps: 5e4, learning_rate: lin_5e-4, exploration_initial_eps: 0.05}
  4-1: {env_kwargs: {stages: 4-1}, fine_tune: *short}
  the whole game: {env_kwargs: {stages: game}, fine_tune: *short}
