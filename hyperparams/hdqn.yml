# What `--algo hdqn` uses unless --conf-file names another file. Keys are the zoo's, and the arguments of HDQN.

# Any environment that is not listed. The wrapper lets SB3 normalise and stack a MultiBinary action mask.
default:
  policy: AutoPolicy
  env_wrapper: sb3_horizon.wrappers.box_masks
  n_timesteps: !!float 1e6

# Horizon-DQN has no published Atari settings, so these are R2D2's (Kapturowski et al., 2019), as in DeepMind's Acme:
# 80 trained steps after a burn-in of 40, 5-step returns, its discount and priorities, value rescaling on unclipped
# rewards, and no signal for lost lives. What differs:
# - The head is categorical, and noise explores in place of many actors with an epsilon each.
# - The optimiser, the replay's size, the target's interval and the 8 trained transitions for each collected one are
#   Rainbow's (Hessel et al., 2018). So a batch holds 4 sequences, and not 64, and gradients are clipped at 10.
# - The importance exponent rises from 0.6 to 1, where R2D2's stays.
# - The LSTM does not see the last action and reward, and SB3's wrapper presses FIRE at each reset.
atari:
  policy: CnnPolicy
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.AtariWrapper: {clip_reward: false, terminal_on_life_loss: false}
  frame_stack: 4
  n_timesteps: !!float 5e7
  learning_rate: !!float 6.25e-5
  cooldown: 0
  buffer_size: 1000000
  learning_starts: 20000
  batch_size: 320
  train_freq: 40
  target_update_interval: 8000
  sequence_length: 120  # burn-in included
  burn_in: 40
  n_steps: 5
  gamma: 0.997
  value_rescaling: true
  priority_alpha: 0.9
  priority_beta: 0.6
  policy_kwargs: "dict(lstm_hidden_size=512, head_arch=[512], optimizer_kwargs=dict(eps=1.5e-4))"

CartPole-v1: &small
  policy: MlpPolicy
  normalize: {norm_reward: false}
  standardize_observations: false
  exploration_hold: 1
  n_envs: 8
  n_timesteps: 5e4
  learning_rate: lin_2e-3
  learning_starts: 1000
  batch_size: 128
  train_freq: 1
  target_update_interval: 200
  n_atoms: 31
  norm: layer
  noisy_torso: false
  noise_std: 0.5
  sequence_length: 4
  burn_in: 1
  policy_kwargs: "dict(net_arch=[128, 128], lstm_hidden_size=16, lstm_bypass=True)"

Acrobot-v1:
  <<: *small
  n_timesteps: 1e5
  learning_rate: lin_3e-3
  learning_starts: 500
  target_update_interval: 100
  n_steps: 2
  n_atoms: 51
  exploration_initial_eps: 0.3
  exploration_final_eps: 0.1  # with less, it settles for a slower swing

MountainCar-v0:
  <<: *small
  n_envs: 16
  n_timesteps: 1.2e5
  learning_starts: 200
  norm: null
  rnd: true  # noise and epsilon rarely find the flag
  intrinsic_coef: 15
  rnd_learning_rate: 1e-4
  rnd_warm_up: 200
  noise_std: 0.1

LunarLander-v3:
  <<: *small
  n_timesteps: 1e5

# CartPole without its speeds, which the zoo registers.
CartPoleNoVel-v1:
  policy: MlpPolicy
  normalize: {norm_reward: false}
  standardize_observations: false
  exploration_hold: 1
  n_envs: 8
  n_timesteps: 5e4
  learning_rate: lin_7e-3
  buffer_size: 8000
  learning_starts: 500
  train_freq: 1
  gradient_steps: 2
  target_update_interval: 50
  gamma: 0.98
  n_steps: 6
  n_atoms: 21
  noisy_torso: false
  noise_std: 0.5
  sequence_length: 12
  policy_kwargs: "dict(net_arch=[], head_arch=[64])"

# Needs the popgym package, and --gym-packages popgym
popgym-RepeatPreviousEasy-v0:
  policy: MlpPolicy
  n_envs: 8
  n_timesteps: 3e4
  learning_rate: lin_1e-2
  learning_starts: 1000
  train_freq: 1
  target_update_interval: 200
  gamma: 0.5  # an action changes only its own reward
  n_steps: 1
  n_atoms: 11
  norm: layer
  sequence_length: 16
  exploration_hold: 1
  policy_kwargs: "dict(net_arch=[64], head_arch=[64], lstm_bypass=True)"

# It knows the rules, and learns to survive: see docs/2048.md. Scores in the logs are still the game's own.
gymnasium_2048/TwentyFortyEight-v0: &game2048
  policy: sb3_horizon.games.game2048.SurvivalPolicy
  vec_env_wrapper: sb3_horizon.games.game2048.SurvivalReward
  max_evaluations: 5
  n_envs: 256
  n_timesteps: !!float 1.5e6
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
  noisy_torso: false
  sequence_length: 6
  burn_in: 2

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
  sequence_length: 10
  burn_in: 2
  policy_kwargs: "dict(lstm_bypass=True)"

sb3_horizon/MarioFeatures-v0:
  <<: *mario
  policy: MlpPolicy
  standardize_observations: false
  exploration_hold: 1

sb3_horizon/MarioPixels-v0:
  <<: *mario
  policy: CnnPolicy
  n_timesteps: !!float 1e6
  learning_rate: lin_2.5e-4
  batch_size: 64
  gradient_steps: 1
  target_update_interval: 4000
