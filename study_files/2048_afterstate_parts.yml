# What each part adds to C51 on afterstates, at 300,000 steps.
#
#   sb3-horizon study study_files/2048_afterstate_parts.yml

algo: c51
env: sb3_horizon/2048-v0
params: {n_timesteps: 3e5}
seeds: [1, 2]
evaluation_episodes: 200
leave_out:
  survival:
    policy: sb3_horizon.games.game2048.AfterstatePolicy
    vec_env_wrapper: []
    value_rescaling: true
    v_max: 10000
  distribution: {distribution: scalar}
add:
  late starts: {callback: sb3_horizon.games.game2048.LateStarts}
  Rainbow's parts: {double_q: true, dueling: true, prioritized_replay: true, noisy: true, noise_std: 0.05}
  LSTM: {recurrent: true, sequence_length: 6, burn_in: 2}
