# Two tasks that need memory. On the first, HDQN stands beside sb3-contrib's RecurrentPPO, which has the zoo's config.
# The second needs the popgym package.
#
#   sb3-horizon study study_files/memory.yml

algo: hdqn
env: CartPoleNoVel-v1
gym_packages: [popgym]
seeds: [1, 2, 3]
evaluation_episodes: 50
variants:
  HDQN, 25,000 steps: {params: {n_timesteps: 2.5e4}}
  HDQN, 50,000 steps:
  RecurrentPPO, 25,000 steps: {algo: ppo_lstm, params: {n_timesteps: 2.5e4}}
  RecurrentPPO, 50,000 steps: {algo: ppo_lstm, params: {n_timesteps: 5e4}}
  RecurrentPPO, 100,000 steps: {algo: ppo_lstm}
  HDQN on RepeatPreviousEasy: {env: popgym-RepeatPreviousEasy-v0}
