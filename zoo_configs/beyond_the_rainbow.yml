# Beyond the Rainbow (Clark et al., 2025), with the settings of its authors' code for 200 million frames. It needs a
# GPU. What differs:
# - Epsilon falls at their rate, but toward 0 with a floor of 0.01, where theirs nears 0.01. It then stays on, where
#   they switch it off half way.
# - The importance exponent rises from 0.2 to 1. In their code it stays at 0.2.
# - SB3's wrapper presses FIRE at each reset, and the zoo's evaluations keep the noise on.
#
#   python -m rl_zoo3.train --algo rainbow --env PongNoFrameskip-v4 --conf-file zoo_configs/beyond_the_rainbow.yml

atari:
  policy: ImpalaPolicy
  env_kwargs: {repeat_action_probability: 0.25}
  env_wrapper:
    - stable_baselines3.common.atari_wrappers.AtariWrapper: {terminal_on_life_loss: false}
  frame_stack: 4
  n_envs: 64
  n_timesteps: 5e7
  distribution: implicit
  n_atoms: 8
  munchausen: true
  double_q: false
  learning_rate: 1e-4
  cooldown: 0
  buffer_size: 1048576
  learning_starts: 200000
  batch_size: 256
  train_freq: 1
  target_update_interval: 32000
  gamma: 0.997
  priority_alpha: 0.2
  priority_beta: 0.2
  exploration_decay: 5e-7
  exploration_final_eps: 0.01
  policy_kwargs: "dict(features_extractor_kwargs=dict(width=2, spectral_norm=True), optimizer_kwargs=dict(eps=0.005 / 256))"
