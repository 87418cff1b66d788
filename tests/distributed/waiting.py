import time
from pathlib import Path

from stable_baselines3.common.callbacks import BaseCallback


class SayTrainingHasBegun(BaseCallback):
    def __init__(self, path):
        super().__init__()
        self.path = Path(path)

    def _on_step(self):
        self.path.touch()
        return True


class WaitToBeKilled(BaseCallback):
    """Holds a run still after its checkpoint at step 1,000, unless it started from that one."""

    def _on_training_start(self):
        self.first_step = self.model.num_timesteps

    def _on_step(self):
        if self.first_step == 0 and self.model.num_timesteps > 1100:
            time.sleep(200)
        return True
