# What `--algo rnd_ppo` uses unless --conf-file names another file. Keys are the zoo's, and the arguments of RNDPPO.

# Any environment that is not listed. The wrapper lets SB3 normalise and stack a MultiBinary action mask.
default:
  policy: AutoPolicy
  env_wrapper: sb3_horizon.wrappers.box_masks
  n_timesteps: !!float 1e6
  n_envs: 8
  n_steps: 256
  batch_size: 128

# Burda et al. (2018) and their code, for 30,000 rollouts of 128 environments. What differs:
# - Their policy has a larger head, and by default a GRU.
# - The combined advantage is normalised in each minibatch, as in SB3's PPO. Theirs is not.
# - The untrained policy plays the warm-up, and learns from its rewards. Theirs takes random actions.
# - The value goes on past the cap on episodes, where theirs ends, and SB3's wrapper presses FIRE at each reset.
atari:
  policy: CnnPolicy
  env_kwargs: {repeat_action_probability: 0.25, max_num_frames_per_episode: 18000}  # which is 4,500 steps
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.AtariWrapper: {noop_max: 0, terminal_on_life_loss: false}
  frame_stack: 4
  n_timesteps: 491520000
  n_envs: 128
  n_steps: 128
  batch_size: 4096
  n_epochs: 4
  learning_rate: !!float 1e-4
  gamma: 0.999
  clip_range: 0.1
  ent_coef: 0.001
  max_grad_norm: .inf
  intrinsic_coef: 1
  rnd_warm_up: 819200  # 50 rollouts
  policy_kwargs: "dict(optimizer_kwargs=dict(eps=1e-8))"

CartPole-v1:
  policy: MlpPolicy
  n_timesteps: !!float 1e5
  n_envs: 8
  n_steps: 32
  batch_size: 256
  n_epochs: 20
  gae_lambda: 0.8
  gamma: 0.98
  learning_rate: lin_1e-3
  clip_range: lin_0.2

gymnasium_2048/TwentyFortyEight-v0: &game2048
  policy: sb3_horizon.games.game2048.baselines.PPOBoardPolicy
  normalize: {norm_obs: false, norm_reward: true}
  n_timesteps: !!float 2e6
  n_envs: 64
  n_steps: 32
  batch_size: 256
  n_epochs: 4
  ent_coef: 0.01
  intrinsic_coef: 0.1

sb3_horizon/2048-v0:
  <<: *game2048
  vec_env: sb3_horizon.games.game2048.batch_games

# Needs the minigrid package. zoo_configs/minigrid_sb3_ppo.yml gives SB3's PPO the same settings.
MiniGrid-MultiRoom-N4-S5-v1: &minigrid
  policy: MlpPolicy
  env_wrapper:
    - minigrid.wrappers.OneHotPartialObsWrapper
    - minigrid.wrappers.ImgObsWrapper
    - gymnasium.wrappers.FlattenObservation
  n_timesteps: !!float 5e5
  n_envs: 16
  n_steps: 128
  batch_size: 512
  n_epochs: 4
  learning_rate: !!float 1e-3
  ent_coef: 0.01

MiniGrid-DoorKey-8x8-v0: *minigrid

MiniGrid-DoorKey-16x16-v0: &hard_minigrid
  <<: *minigrid
  n_timesteps: !!float 2e6

MiniGrid-KeyCorridorS3R3-v0: *hard_minigrid
MiniGrid-MultiRoom-N6-v0: *hard_minigrid

sb3_horizon/MarioTiles-v0: &mario
  policy: sb3_horizon.games.mario.TilesActorCriticPolicy
  vec_env: sb3_horizon.threads.ThreadVecEnv
  env_kwargs: {noop_max: 30, patience: 50}
  normalize: {norm_obs: false, norm_reward: true}
  n_envs: 8
  n_timesteps: !!float 5e5
  n_steps: 128
  batch_size: 128
  n_epochs: 8
  learning_rate: lin_7e-4
  gamma: 0.97
  ent_coef: 0.01
  intrinsic_coef: 0.2

sb3_horizon/MarioFeatures-v0:
  <<: *mario
  policy: MlpPolicy

sb3_horizon/MarioPixels-v0:
  <<: *mario
  policy: CnnPolicy
  n_timesteps: !!float 2e6
  n_epochs: 4
  learning_rate: lin_2.5e-4
