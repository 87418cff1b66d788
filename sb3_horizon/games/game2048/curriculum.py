"""Training games that start from late boards."""

from sb3_horizon.archive.callback import ArchiveCallback
from sb3_horizon.games.game2048.vec_env import Game2048VecEnv


class LateStarts(ArchiveCallback):
    """Starts a share of the training games from an archive of boards, which are grouped by the sum of their tiles.

    A good agent spends most of a fresh game on boards that it has mastered. In training logs, a late game has only
    the points and moves since its start.

    :param share: the chance that a game starts so
    """

    def __init__(self, share: float = 0.8) -> None:
        super().__init__(share)

    def _on_training_start(self) -> None:
        games = self.training_env.unwrapped
        if not isinstance(games, Game2048VecEnv):
            raise ValueError(
                f"LateStarts needs a Game2048VecEnv, not a {type(games).__name__}. In the zoo, train on "
                "sb3_horizon/2048-v0 with no env_wrapper, and with vec_env: sb3_horizon.games.game2048.batch_games"
            )
        games.archive, games.late_share = self._open_archive(), self.share

    def _on_training_end(self) -> None:
        self.training_env.unwrapped.late_share = 0.0  # type: ignore[attr-defined]
