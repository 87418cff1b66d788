"""The games' environments and policies. The algorithms know none of them."""

import gymnasium as gym

IDS_2048 = ("sb3_horizon/2048-v0", "gymnasium_2048/TwentyFortyEight-v0")
MARIO_VIEWS = {f"sb3_horizon/Mario{view}-v0": view for view in ("Pixels", "Tiles", "Features")}
# What zoo runs log of each episode's last `info`, and the class that says how to evaluate and chart each game.
LOGGED_INFO = dict.fromkeys(IDS_2048, ("max",)) | dict.fromkeys(MARIO_VIEWS, ("stage", "flag_get", "x_pos"))
TASKS = dict.fromkeys(IDS_2048, "sb3_horizon.games.game2048.task:Task2048") | dict.fromkeys(
    MARIO_VIEWS, "sb3_horizon.games.mario.task:MarioTask"
)


def register_environments() -> None:
    gym.register(IDS_2048[0], entry_point="sb3_horizon.games.game2048.env:Game2048Env")
    for env_id, view in MARIO_VIEWS.items():
        gym.register(env_id, entry_point=f"sb3_horizon.games.mario.env:Mario{view}Env")
