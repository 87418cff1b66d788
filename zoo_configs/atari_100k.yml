# The Atari-100k protocol: 100,000 steps of 4 frames, up to 30 idle frames at the start, and no sticky actions. SB3's
# wrapper also presses FIRE at each reset. The agent is data-efficient Rainbow (van Hasselt et al., 2019), but to suit
# a CPU it has a third of their updates, at 2.5 times their learning rate, which cools down at the end.
#
#   python -m rl_zoo3.train --algo rainbow --env PongNoFrameskip-v4 --conf-file zoo_configs/atari_100k.yml

atari:
  policy: DataEfficientPolicy
  env_wrapper: stable_baselines3.common.atari_wrappers.AtariWrapper
  frame_stack: 4
  max_evaluations: 1
  n_timesteps: 1e5
  learning_rate: 2.5e-4
  buffer_size: 100000
  learning_starts: 1600
  batch_size: 32
  train_freq: 3
  target_update_interval: 2000
  n_steps: 20
  priority_alpha: 0.5
  priority_beta: 0.4
  noise_std: 0.1
  v_min: -10
  v_max: 10
  policy_kwargs: "dict(optimizer_kwargs=dict(eps=1.5e-4))"
