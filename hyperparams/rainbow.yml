# What `--algo rainbow` uses unless --conf-file names another file. Keys are the zoo's, and the arguments of Rainbow.

# Any environment that is not listed. The wrapper unnests observations and lifts action masks where there is need.
default:
  policy: AutoPolicy
  env_wrapper: sb3_horizon.wrappers.adapt_observations
  n_timesteps: !!float 1e6

# Hessel et al. (2018), for their 200 million frames.
atari:
  policy: CnnPolicy
  env_wrapper: stable_baselines3.common.atari_wrappers.AtariWrapper
  frame_stack: 4
  n_timesteps: !!float 5e7
  learning_rate: !!float 6.25e-5
  buffer_size: 1000000
  learning_starts: 20000
  batch_size: 32
  train_freq: 4
  target_update_interval: 8000
  n_steps: 3
  priority_alpha: 0.5
  priority_beta: 0.4
  noise_std: 0.5
  v_min: -10
  v_max: 10
  policy_kwargs: "dict(optimizer_kwargs=dict(eps=1.5e-4))"

CartPole-v1:
  policy: MlpPolicy
  n_timesteps: !!float 5e4
  learning_rate: lin_2e-3
  batch_size: 64
  target_update_interval: 200

# No symmetries: scores take off once the agent favours one corner, and in short trials they delayed that.
gymnasium_2048/TwentyFortyEight-v0: &game2048
  policy: sb3_horizon.games.game2048.ConvBoardPolicy
  n_envs: 64
  n_episodes: 5000
  n_timesteps: !!float 5e7  # only a ceiling: the run ends after n_episodes
  learning_rate: lin_5e-4
  buffer_size: 100000
  learning_starts: 5000
  batch_size: 256
  train_freq: 1
  target_update_interval: 1280
  noise_std: 0.05

sb3_horizon/2048-v0:
  <<: *game2048
  vec_env: sb3_horizon.games.game2048.batch_games

sb3_horizon/MarioTiles-v0: &mario
  policy: sb3_horizon.games.mario.TilesPolicy
  vec_env: sb3_horizon.threads.ThreadVecEnv
  env_kwargs: {noop_max: 30, patience: 50}
  n_envs: 8
  n_timesteps: !!float 1e5
  learning_rate: lin_7e-4
  buffer_size: 100000
  learning_starts: 2000
  batch_size: 128
  train_freq: 1
  gradient_steps: 2
  target_update_interval: 800
  gamma: 0.97
  n_steps: 5

sb3_horizon/MarioFeatures-v0:
  <<: *mario
  policy: MlpPolicy

sb3_horizon/MarioPixels-v0:
  <<: *mario
  policy: CnnPolicy
  n_timesteps: !!float 1e6
  learning_rate: lin_2.5e-4
  batch_size: 64
  gradient_steps: 1
  target_update_interval: 4000
