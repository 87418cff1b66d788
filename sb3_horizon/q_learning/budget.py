"""Callbacks for a run that is budgeted in episodes."""

from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ProgressBarCallback, tqdm
from stable_baselines3.common.type_aliases import MaybeCallback


class StopAtEpisode(BaseCallback):
    """Stops training on the step that brings the model's count of episodes to ``last_episode``."""

    def __init__(self, last_episode: int) -> None:
        super().__init__()
        self.last_episode = last_episode

    def _on_step(self) -> bool:
        return bool(self.model._episode_num + self.locals["dones"].sum() < self.last_episode)


class EpisodeProgressBar(ProgressBarCallback):
    """SB3's progress bar, counting episodes."""

    def __init__(self, n_episodes: int) -> None:
        super().__init__()
        self.n_episodes = n_episodes

    def _on_training_start(self) -> None:
        self.pbar = tqdm(total=self.n_episodes, unit="episode")

    def _on_step(self) -> bool:
        self.pbar.update(min(int(self.locals["dones"].sum()), self.n_episodes - self.pbar.n))
        return True


def count_episodes_in_bars(callback: MaybeCallback, n_episodes: int) -> None:
    """Swap SB3's progress bars for ours inside lists of callbacks, in place, since the zoo closes its own entry."""
    callbacks = callback.callbacks if isinstance(callback, CallbackList) else callback
    if isinstance(callbacks, list):
        for i, child in enumerate(callbacks):
            if type(child) in (ProgressBarCallback, EpisodeProgressBar):
                callbacks[i] = EpisodeProgressBar(n_episodes)
            count_episodes_in_bars(child, n_episodes)
