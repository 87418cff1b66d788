# One agent for each stage: 1-1 against the clock, and 8-3, a hard stage.
#
#   sb3-horizon study study_files/mario_stages.yml

algo: rainbow
env: sb3_horizon/MarioTiles-v0
conf_file: zoo_configs/mario_long.yml
seeds: [1]
variants:
  1-1:
  8-3: {env_kwargs: {stages: 8-3}, params: {n_timesteps: 8e5}}
  # What the fine-tuned agents of mario_transfer.yml and mario_31_stages.yml are compared with
  2-1 from scratch: {env_kwargs: {stages: 2-1}, params: &short {n_timesteps: 5e4}}
  4-1 from scratch: {env_kwargs: {stages: 4-1}, params: *short}
