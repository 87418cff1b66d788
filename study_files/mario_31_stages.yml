# The Mario paper's test of generalisation: one agent trains on 31 stages, and then meets the one that is left, and the
# whole game.
#
#   sb3-horizon study study_files/mario_31_stages.yml

algo: rainbow
env: sb3_horizon/MarioTiles-v0
conf_file: zoo_configs/mario_long.yml
seeds: [1]
evaluation_episodes: 248
variants:
  31 stages:
    env_kwargs: {stages: all, held_out: 2-1, flag_reward: 1000}
    params:
      n_timesteps: 2e6
      buffer_size: 500000
      gamma: 0.98
      n_steps: 6
      n_atoms: 41
      exploration_initial_eps: 0.2
      exploration_final_eps: 0.05
      exploration_spread: 3
      exploration_hold: 16
transfer:
  2-1:
    env_kwargs: {stages: 2-1, held_out: []}
    fine_tune: {n_timesteps: 5e4, learning_rate: lin_5e-4, exploration_initial_eps: 0.05}
  the whole game: {env_kwargs: {stages: game, held_out: []}}
