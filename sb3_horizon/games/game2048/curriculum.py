"""Training games that start from late boards."""

from stable_baselines3.common.callbacks import BaseCallback

from sb3_horizon.checks import check_number
from sb3_horizon.games.game2048.vec_env import Game2048VecEnv

MOST_SHARE = 0.99  # some games must be fresh, or all would end up on boards that are about to be lost


class LateStarts(BaseCallback):
    """Starts a share of the training games from a board of the game before, drawn evenly from its turns.

    A good agent spends most of a fresh game on boards that it has mastered. This is a callback, and no wrapper, so
    that it cannot reach the environments that evaluate. In training logs, a late game has only the points and moves
    since its start.

    :param share: the chance that a game starts so
    """

    def __init__(self, share: float = 0.8) -> None:
        super().__init__()
        self.share = check_number("share", share, 0, MOST_SHARE)

    def _on_training_start(self) -> None:
        self._games.late_share = self.share

    def _on_step(self) -> bool:
        return True

    def _on_training_end(self) -> None:
        self._games.late_share = 0.0

    @property
    def _games(self) -> Game2048VecEnv:
        games = self.training_env.unwrapped
        if not isinstance(games, Game2048VecEnv):
            raise ValueError(
                f"LateStarts needs a Game2048VecEnv, not a {type(games).__name__}. In the zoo, train on "
                "sb3_horizon/2048-v0 with no env_wrapper, and with vec_env: sb3_horizon.games.game2048.batch_games"
            )
        return games
