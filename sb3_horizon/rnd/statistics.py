"""The running statistics that scale the bonus's input and its output."""

import torch as th
from torch import nn

MIN_VARIANCE = 1e-8
WHITENING_CLIP = 5


class Moments(nn.Module):
    """The mean and variance of all rows so far. They are saved and moved with a model."""

    mean: th.Tensor
    variance: th.Tensor
    n_rows: th.Tensor

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.count = 0  # on the host, so that reading it waits for no device
        self.register_buffer("n_rows", th.tensor(0), persistent=False)  # the same, for a traced step to read
        self.register_buffer("mean", th.zeros(shape))
        self.register_buffer("variance", th.ones(shape))

    def update(self, rows: th.Tensor) -> None:
        mean = rows.mean(dim=0)
        variance, shift = (rows - mean).square_().mean(dim=0), mean - self.mean
        self.count += len(rows)
        self.n_rows.fill_(self.count)
        share = len(rows) / self.count
        self.variance.lerp_(variance + (1 - share) * shift.square(), share)
        self.mean.lerp_(mean, share)

    def scale(self, rows: th.Tensor) -> th.Tensor:
        return rows * (self.variance + MIN_VARIANCE).rsqrt_()

    def whiten(self, rows: th.Tensor) -> th.Tensor:
        return self.scale(rows - self.mean).clamp_(-WHITENING_CLIP, WHITENING_CLIP)

    def get_extra_state(self) -> th.Tensor:
        return th.tensor(self.count)

    def set_extra_state(self, state: th.Tensor) -> None:
        self.count = int(state)
        self.n_rows.fill_(self.count)


class RunningReturns(nn.Module):
    """Each environment's discounted sum of its past bonuses. It ignores the ends of episodes."""

    def __init__(self, gamma: float) -> None:
        super().__init__()
        self.gamma = gamma
        self.latest = th.zeros(0)

    def forward(self, bonuses: th.Tensor) -> th.Tensor:
        """Go on through (steps, envs), and give the sum after each step."""
        latest = self.latest.to(bonuses) if len(self.latest) == bonuses.shape[1] else th.zeros_like(bonuses[0])
        returns = [latest := th.add(step, latest, alpha=self.gamma) for step in bonuses]
        self.latest = latest
        return th.stack(returns)

    # Not a buffer, since a model may be loaded with another number of environments.
    def get_extra_state(self) -> th.Tensor:
        return self.latest

    def set_extra_state(self, state: th.Tensor) -> None:
        self.latest = state
