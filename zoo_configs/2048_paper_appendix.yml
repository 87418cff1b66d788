# The agent in the 2048 paper's appendix: its DQN with dueling streams, priorities, 3-step returns and the eightfold
# symmetry. Its epsilon falls by a factor of 0.9995 a step.
#
#   python -m rl_zoo3.train --algo rainbow --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_paper_appendix.yml

gymnasium_2048/TwentyFortyEight-v0: &paper
  policy: sb3_horizon.games.game2048.Log2BoardPolicy
  symmetries: sb3_horizon.games.game2048.SYMMETRIES
  double_q: false
  noisy: false
  distribution: scalar
  dueling: true
  prioritized_replay: true
  priority_alpha: 0.6
  priority_beta: 0.3
  n_steps: 3
  n_envs: 4
  train_freq: 1
  n_episodes: 5000
  n_timesteps: !!float 5e7  # only a ceiling: the run ends after n_episodes
  buffer_size: 100000
  learning_starts: 10000
  learning_rate: !!float 3e-4
  cooldown: 0
  batch_size: 128
  tau: 0.005
  target_update_interval: 4
  max_grad_norm: 1.0
  exploration_decay: 0.0005
  exploration_final_eps: 0.05

sb3_horizon/2048-v0:
  <<: *paper
  vec_env: sb3_horizon.games.game2048.batch_games
