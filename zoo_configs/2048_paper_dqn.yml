# The 2048 paper's DQN, as our learner with its switches off. Unlike SB3's, it explores among legal moves only, and
# decays epsilon exponentially. Where the paper tuned a value without giving it, ours is from its range.
#
#   python -m rl_zoo3.train --algo rainbow --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_paper_dqn.yml

gymnasium_2048/TwentyFortyEight-v0: &paper
  policy: sb3_horizon.games.game2048.Log2BoardPolicy
  double_q: false
  dueling: false
  noisy: false
  prioritized_replay: false
  distribution: scalar
  n_steps: 1
  n_envs: 4
  train_freq: 1
  n_episodes: 5000
  n_timesteps: !!float 5e7  # only a ceiling: the run ends after n_episodes
  buffer_size: 1000000
  learning_starts: 5000
  learning_rate: !!float 3e-4
  cooldown: 0
  batch_size: 256
  tau: 0.005
  target_update_interval: 4
  max_grad_norm: 1.0
  exploration_decay: exponential
  exploration_fraction: 0.5
  exploration_final_eps: 0.05

sb3_horizon/2048-v0:
  <<: *paper
  vec_env: sb3_horizon.games.game2048.batch_games
