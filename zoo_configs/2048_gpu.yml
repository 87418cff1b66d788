# 2048_curriculum.yml, scaled up for a GPU: more boards, larger batches, a wider network and a longer horizon. It has
# not been trained on one, so its speed and its scores are unmeasured.
#
#   python -m rl_zoo3.train --algo c51 --env sb3_horizon/2048-v0 --conf-file zoo_configs/2048_gpu.yml

sb3_horizon/2048-v0:
  policy: sb3_horizon.games.game2048.SurvivalPolicy
  vec_env: sb3_horizon.games.game2048.batch_games
  vec_env_wrapper: sb3_horizon.games.game2048.SurvivalReward
  callback:
    - sb3_horizon.games.game2048.LateStarts
    - sb3_horizon.Checkpoints
  max_evaluations: 20
  n_envs: 4096
  n_timesteps: 1e9
  learning_rate: lin_1e-3
  buffer_size: 2000000
  learning_starts: 20000
  batch_size: 4096
  train_freq: 1
  target_update_interval: 51200
  gamma: 0.999
  n_steps: 2
  n_atoms: 32
  v_min: 0
  v_max: 1000  # 1 / (1 - gamma): the value of never losing
  exploration_initial_eps: 0  # new tiles explore enough
  policy_kwargs: "dict(net_arch=[512], features_extractor_kwargs=dict(n_filters=128, features_dim=1024))"
