# The Mario paper's first design: double DQN on 1-1, with each of Rainbow's parts added to it in turn.
#
#   sb3-horizon study study_files/mario_parts.yml

algo: rainbow
env: sb3_horizon/MarioTiles-v0
params: {n_timesteps: 4e4}
seeds: [1, 2]
evaluation_episodes: 20
variants:
  double DQN:
    params: &base {dueling: false, noisy: false, prioritized_replay: false, n_steps: 1, distribution: scalar}
  + dueling: {params: {<<: *base, dueling: true}}
  + noise: {params: {<<: *base, noisy: true}}
  + priorities: {params: {<<: *base, prioritized_replay: true}}
  + n steps: {params: {<<: *base, n_steps: 5}}
  + C51, support of ±10: {params: {<<: *base, distribution: categorical, v_min: -10, v_max: 10}}
  + C51, fitted support: {params: {<<: *base, distribution: categorical}}
  + RND: {params: {<<: *base, rnd: true, intrinsic_coef: 0.1, rnd_learning_rate: 1e-4}}
  RNDPPO: {algo: rnd_ppo}
  random:  # it never leaves its warm-up, and is scored by those episodes
    params: {n_timesteps: 5e3, learning_starts: 1e4}
    evaluation_episodes: 0
