# Beyond the Rainbow (Clark et al., 2025), with its authors' settings for 200 million frames. It needs a GPU.
# Two things differ: epsilon stays at 0.01, where they switch it off half way, and beta rises to 1.
#
#   python -m rl_zoo3.train --algo rainbow --env PongNoFrameskip-v4 --conf-file zoo_configs/beyond_the_rainbow.yml

atari:
  policy: ImpalaPolicy
  env_wrapper: stable_baselines3.common.atari_wrappers.AtariWrapper
  frame_stack: 4
  n_envs: 64
  n_timesteps: 5e7
  distribution: implicit
  n_atoms: 8
  munchausen: true
  double_q: false
  learning_rate: 1e-4
  buffer_size: 1048576
  learning_starts: 200000
  batch_size: 256
  train_freq: 1
  target_update_interval: 32000
  gamma: 0.997
  priority_alpha: 0.2
  priority_beta: 0.45
  exploration_fraction: 0.04
  exploration_final_eps: 0.01
  policy_kwargs: "dict(features_extractor_kwargs=dict(width=2, spectral_norm=True), optimizer_kwargs=dict(eps=0.005 / 256))"
