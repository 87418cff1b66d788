batch_size: 512
buffer_size: 300000
callback:
- sb3_horizon.games.game2048.LateStarts
- sb3_horizon.Checkpoints
env_kwargs: {}
exploration_initial_eps: 0
gamma: 0.998
learning_rate: lin_1.5e-3
learning_starts: 2000
max_evaluations: 5
n_atoms: 16
n_envs: 512
n_steps: 2
n_timesteps: 24000000
policy: sb3_horizon.games.game2048.SurvivalPolicy
policy_kwargs: dict(features_extractor_kwargs=dict(n_filters=64, features_dim=256))
target_update_interval: 6400
train_freq: 1
v_max: 500
v_min: 0
vec_env: sb3_horizon.games.game2048.batch_games
vec_env_wrapper: sb3_horizon.games.game2048.SurvivalReward
