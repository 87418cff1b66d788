# SB3's own PPO with the settings that `--algo rnd_ppo` has for these tasks, to show what the bonus adds.
#
#   python -m rl_zoo3.train --algo ppo --env MiniGrid-MultiRoom-N4-S5-v1 --conf-file zoo_configs/minigrid_sb3_ppo.yml

MiniGrid-MultiRoom-N4-S5-v1: &minigrid
  policy: MlpPolicy
  env_wrapper:
    - minigrid.wrappers.OneHotPartialObsWrapper
    - minigrid.wrappers.ImgObsWrapper
    - gymnasium.wrappers.FlattenObservation
  n_timesteps: !!float 5e5
  n_envs: 16
  n_steps: 128
  batch_size: 512
  n_epochs: 4
  learning_rate: !!float 1e-3
  ent_coef: 0.01

MiniGrid-KeyCorridorS3R3-v0: *minigrid
MiniGrid-MultiRoom-N6-v0: *minigrid
