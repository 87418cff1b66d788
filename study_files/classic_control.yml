# The default configs on four of Gymnasium's tasks. Rainbow has half the steps of the zoo's DQN and QR-DQN, and C51 and
# HDQN have as many. LunarLander needs the box2d package.
#
#   sb3-horizon study study_files/classic_control.yml

seeds: [1, 2, 3]
evaluation_episodes: 100
variants:
  Rainbow on CartPole: {algo: rainbow, env: CartPole-v1}
  C51 on CartPole: {algo: c51, env: CartPole-v1}
  HDQN on CartPole: {algo: hdqn, env: CartPole-v1}
  Rainbow on Acrobot: {algo: rainbow, env: Acrobot-v1}
  C51 on Acrobot: {algo: c51, env: Acrobot-v1}
  HDQN on Acrobot: {algo: hdqn, env: Acrobot-v1}
  Rainbow on MountainCar: {algo: rainbow, env: MountainCar-v0}
  C51 on MountainCar: {algo: c51, env: MountainCar-v0}
  HDQN on MountainCar: {algo: hdqn, env: MountainCar-v0}
  Rainbow on LunarLander: {algo: rainbow, env: LunarLander-v3}
  C51 on LunarLander: {algo: c51, env: LunarLander-v3}
  HDQN on LunarLander: {algo: hdqn, env: LunarLander-v3}
