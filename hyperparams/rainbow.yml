# What `--algo rainbow` uses unless --conf-file names another file. Keys are the zoo's, and the arguments of Rainbow.

# Any environment that is not listed. The wrapper lets SB3 normalise and stack a MultiBinary action mask.
default:
  policy: AutoPolicy
  env_wrapper: sb3_horizon.wrappers.box_masks
  n_timesteps: !!float 1e6

# Hessel et al. (2018), for their 200 million frames.
atari:
  policy: CnnPolicy
  env_wrapper: stable_baselines3.common.atari_wrappers.AtariWrapper
  frame_stack: 4
  n_timesteps: !!float 5e7
  learning_rate: !!float 6.25e-5
  cooldown: 0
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

CartPole-v1: &small
  policy: MlpPolicy
  normalize: {norm_reward: false}
  standardize_observations: false
  exploration_hold: 1
  n_envs: 4
  n_timesteps: 2.5e4
  learning_rate: lin_2e-3
  learning_starts: 1000
  batch_size: 128
  train_freq: 1
  target_update_interval: 200
  n_atoms: 31
  norm: layer
  policy_kwargs: "dict(net_arch=[128, 128])"

Acrobot-v1:
  <<: *small
  n_timesteps: 5e4
  learning_rate: lin_3e-3
  learning_starts: 500
  gradient_steps: 2
  target_update_interval: 50
  n_steps: 1
  n_atoms: 51
  exploration_initial_eps: 0.6
  exploration_final_eps: 0.5  # with less, it settles for a slower swing
  exploration_spread: 3

MountainCar-v0:
  <<: *small
  n_timesteps: 6e4
  learning_starts: 200
  norm: null
  rnd: true  # noise and epsilon rarely find the flag
  intrinsic_coef: 15
  rnd_learning_rate: 1e-4
  rnd_warm_up: 200
  noise_std: 0.1

Pendulum-v1:
  policy: MlpPolicy
  n_timesteps: 2e4
  train_freq: 1
  batch_size: 128
  learning_rate: 1e-3
  gamma: 0.98

LunarLander-v3:
  <<: *small
  n_timesteps: 5e4

# Needs the minatar package, and --gym-packages sb3_horizon.games.minatar
MinAtar/Asterix-v0: &minatar
  policy: sb3_horizon.games.minatar.MinAtarPolicy
  n_envs: 96
  n_timesteps: 1e6
  learning_rate: lin_4e-3
  buffer_size: 100000
  learning_starts: 5000
  batch_size: 128
  train_freq: 1
  target_update_interval: 960
  gamma: 0.98
  n_atoms: 21
  noise_std: 0.3
  norm: layer

MinAtar/Breakout-v0: *minatar
MinAtar/Freeway-v0: *minatar
MinAtar/Seaquest-v0: *minatar
MinAtar/SpaceInvaders-v0: *minatar

# It knows the rules, and learns to survive: see docs/2048.md. Scores in the logs are still the game's own.
gymnasium_2048/TwentyFortyEight-v0: &game2048
  policy: sb3_horizon.games.game2048.SurvivalPolicy
  vec_env_wrapper: sb3_horizon.games.game2048.SurvivalReward
  max_evaluations: 5
  n_envs: 256
  n_timesteps: !!float 2e6
  learning_rate: lin_2e-3
  buffer_size: 100000
  learning_starts: 2000
  batch_size: 256
  train_freq: 1
  target_update_interval: 3200
  gamma: 0.998
  n_steps: 2
  n_atoms: 16
  v_min: 0
  v_max: 500  # 1 / (1 - gamma): the value of never losing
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
  standardize_observations: false
  exploration_hold: 1

sb3_horizon/MarioPixels-v0:
  <<: *mario
  policy: CnnPolicy
  n_envs: 16
  n_timesteps: 2e5
  learning_rate: lin_5e-4
  gradient_steps: 1
  target_update_interval: 1600
  gamma: 0.95
  n_atoms: 21
  norm: layer
