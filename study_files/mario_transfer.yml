# The Mario paper's transfer design: train on one stage, then test and fine-tune on another and in the whole game.
#
#   sb3-horizon study study_files/mario_transfer.yml

algo: rainbow
env: sb3_horizon/MarioTiles-v0
env_kwargs: {stages: 1-1}
seeds: [1, 2]
evaluation_episodes: 20
transfer:
  4-1:
    env_kwargs: {stages: 4-1}
    fine_tune: {n_timesteps: 2.5e4}
  the whole game:
    env_kwargs: {stages: game}
