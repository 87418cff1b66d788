# SB3's own DQN, with the 2048 paper's network and settings. It explores illegal moves too, and decays epsilon
# linearly: 2048_paper_dqn.yml does neither. Where the paper tuned a value without giving it, ours is from its range.
#
#   python -m rl_zoo3.train --algo dqn --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_sb3_dqn.yml

gymnasium_2048/TwentyFortyEight-v0: &paper
  policy: sb3_horizon.games.game2048.baselines.DQNBoardPolicy
  n_envs: 4
  train_freq: 1
  callback:
    - stable_baselines3.common.callbacks.StopTrainingOnMaxEpisodes:
        max_episodes: 1250  # for each environment
  n_timesteps: !!float 5e6  # a ceiling, which exploration_fraction is a share of
  buffer_size: 1000000
  learning_starts: 5000
  learning_rate: !!float 3e-4
  batch_size: 256
  tau: 0.005
  target_update_interval: 4
  max_grad_norm: 1.0
  exploration_fraction: 0.04
  exploration_final_eps: 0.05

sb3_horizon/2048-v0:
  <<: *paper
  vec_env: sb3_horizon.games.game2048.batch_games
