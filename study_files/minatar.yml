# Rainbow on MinAtar's five games, for a million frames each. It needs the minatar package.
#
#   sb3-horizon study study_files/minatar.yml

algo: rainbow
gym_packages: [sb3_horizon.games.minatar]
seeds: [1, 2, 3]
evaluation_episodes: 50
variants:
  Asterix: {env: MinAtar/Asterix-v0}
  Breakout: {env: MinAtar/Breakout-v0}
  Freeway: {env: MinAtar/Freeway-v0}
  Seaquest: {env: MinAtar/Seaquest-v0}
  Space Invaders: {env: MinAtar/SpaceInvaders-v0}
