# A first study: Rainbow on CartPole, without each of its parts in turn.
#
#   sb3-horizon study study_files/cartpole_ablation.yml

algo: rainbow
env: CartPole-v1
params: {n_timesteps: 2e4}
seeds: [1, 2, 3]
evaluation_episodes: 20
leave_out:
  double Q: {double_q: false}
  dueling: {dueling: false}
  noise: {noisy: false}
  priorities: {prioritized_replay: false}
  n steps: {n_steps: 1}
  distribution: {distribution: scalar}
