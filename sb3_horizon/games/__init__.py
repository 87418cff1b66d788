"""The games' environments and policies. The algorithms know none of them."""

import gymnasium as gym


def register_environments() -> None:
    gym.register("sb3_horizon/2048-v0", entry_point="sb3_horizon.games.game2048.env:Game2048Env")
    for view in ("Pixels", "Tiles", "Features"):
        gym.register(f"sb3_horizon/Mario{view}-v0", entry_point=f"sb3_horizon.games.mario.env:Mario{view}Env")
