# What Mario should see: tiles, the paper's feature vector or its pixels, for equal steps on 1-1.
#
#   sb3-horizon study study_files/mario_views.yml

algo: rainbow
params: {n_timesteps: 4e4}
seeds: [1, 2]
evaluation_episodes: 20
variants:
  tiles: {env: sb3_horizon/MarioTiles-v0}
  features: {env: sb3_horizon/MarioFeatures-v0}
  pixels: {env: sb3_horizon/MarioPixels-v0}
