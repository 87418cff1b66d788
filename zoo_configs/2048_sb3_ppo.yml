# SB3's own PPO, with the 2048 paper's shared layers, rollouts of 2,048 steps, 4 epochs and loss weights.
# Normalising the reward is ours: raw points would let the value loss take over the shared layers.
#
#   python -m rl_zoo3.train --algo ppo --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_sb3_ppo.yml

gymnasium_2048/TwentyFortyEight-v0: &paper
  policy: sb3_horizon.games.game2048.baselines.PPOBoardPolicy
  normalize: {norm_obs: false, norm_reward: true}
  n_envs: 8
  n_steps: 256
  callback:
    - stable_baselines3.common.callbacks.StopTrainingOnMaxEpisodes:
        max_episodes: 625  # for each environment
  n_timesteps: !!float 5e7  # only a ceiling
  learning_rate: !!float 3e-4
  batch_size: 256
  n_epochs: 4
  gamma: 0.99
  gae_lambda: 0.95
  clip_range: 0.2
  vf_coef: 0.5
  ent_coef: 0.01

sb3_horizon/2048-v0:
  <<: *paper
  vec_env: sb3_horizon.games.game2048.batch_games
