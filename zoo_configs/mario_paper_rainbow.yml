# The Mario paper's final agent: Rainbow without the categorical head, with the settings of its Table 3, for its
# 44,804,000 frames. Its epsilon falls by a factor of 0.9999 a step, so to 0.01 in 46,000 steps.
# Its priorities add 0.1 to each error, and ours do not. It gives no warm-up.
#
#   python -m rl_zoo3.train --algo rainbow --env sb3_horizon/MarioPixels-v0 --conf-file zoo_configs/mario_paper_rainbow.yml

sb3_horizon/MarioPixels-v0: &paper
  policy: CnnPolicy
  env_kwargs: {patience: null}
  n_timesteps: 11201000
  distribution: scalar
  learning_rate: !!float 2.5e-4
  cooldown: 0
  policy_kwargs: "dict(optimizer_kwargs=dict(eps=1.5e-4))"
  buffer_size: 10000
  learning_starts: 1000
  batch_size: 32
  train_freq: 1
  target_update_interval: 10000
  gamma: 0.9
  n_steps: 5
  priority_alpha: 0.6
  priority_beta: 0.4
  noise_std: 2.5
  exploration_decay: exponential
  exploration_initial_eps: 1.0
  exploration_final_eps: 0.01
  exploration_fraction: 0.0041

# The same agent on the feature vector that it compares pixels with.
sb3_horizon/MarioFeatures-v0:
  <<: *paper
  policy: MlpPolicy
  norm: null
  standardize_observations: false
