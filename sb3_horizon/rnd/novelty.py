"""The novelty bonus of random network distillation (Burda et al., 2018)."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch as th
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.type_aliases import PyTorchObs
from torch import nn
from torch.nn import functional as F

from sb3_horizon.devices import to_device
from sb3_horizon.envs.spaces import OBSERVATION_KEY, Inputs, parts_of
from sb3_horizon.networks.mlp import mlp
from sb3_horizon.networks.torsos import NATURE_MIN_SIDE, NatureConvolutions, fits_nature_cnn
from sb3_horizon.replay.observations import CHUNK_ROWS, Observations, chunks, get_rows, map_parts
from sb3_horizon.rnd.stacking import Stacks, find_stacks, newest_frame
from sb3_horizon.rnd.statistics import Moments, RunningReturns

IMAGE_WIDTH, VECTOR_WIDTH = 512, 64
RANGES = {
    "intrinsic_coef": (0, math.inf),
    "intrinsic_gamma": (0, 1),
    "rnd_learning_rate": (0, math.inf),
    "rnd_batch_share": (0, 1),
    "rnd_warm_up": (0, math.inf),
}


def as_image(frames: th.Tensor) -> th.Tensor:
    """Turn a batch of pictures in any usual layout into (batch, channels, height, width), and leave all else alone."""
    frames = frames.squeeze(1) if frames.dim() == 5 else frames  # the one frame that is left of a stack
    if frames.dim() not in (3, 4) or min(frames.shape[1:3]) < NATURE_MIN_SIDE:
        return frames
    if frames.dim() == 3:
        return frames.unsqueeze(1)
    return frames.movedim(3, 1) if frames.shape[3] < NATURE_MIN_SIDE else frames


class Embedding(nn.Module):
    """Maps frames to a vector: convolutions for each image, then layers of one width over all the parts."""

    def __init__(self, shapes: list[tuple[int, ...]], is_predictor: bool) -> None:
        super().__init__()
        frames = [spaces.Box(-1, 1, shape) for shape in shapes]
        are_images = [fits_nature_cnn(frame, normalized_image=True) for frame in frames]
        self.encoders = nn.ModuleList(
            NatureConvolutions(frame, normalized_image=True) if is_image else nn.Flatten()
            for frame, is_image in zip(frames, are_images, strict=True)
        )
        n_features = self._encode([th.zeros(1, *shape) for shape in shapes]).shape[1]
        width = IMAGE_WIDTH if any(are_images) else VECTOR_WIDTH
        # The target needs one hidden layer to be more than linear, unless it has convolutions.
        depth = 2 if is_predictor else int(not any(are_images))
        self.layers = mlp(n_features, [width] * depth, nn.ReLU, width)
        self.apply(lambda module: BasePolicy.init_weights(module, gain=math.sqrt(2)))

    def forward(self, frames: list[th.Tensor]) -> th.Tensor:
        return self.layers(self._encode(frames))

    def _encode(self, frames: list[th.Tensor]) -> th.Tensor:
        features = [encoder(frame) for encoder, frame in zip(self.encoders, frames, strict=True)]
        return th.cat(features, dim=1) if len(features) > 1 else features[0]


class Novelty(nn.Module):
    """How badly a trained predictor matches a fixed random network on an observation's newest frame.

    The bonus is that error over the running deviation of its discounted return.

    :param observation_space: the agent's observation space
    :param stacks: the parts to look at, and where their frames are stacked
    :param gamma: the discount of that return
    :param learning_rate: the predictor's
    :param batch_share: the share of a batch that the predictor trains on
    :param warm_up: the observations that only feed the statistics, with no bonus and no training
    """

    def __init__(
        self,
        observation_space: spaces.Space,
        stacks: dict[str, Stacks],
        gamma: float,
        learning_rate: float,
        batch_share: float,
        warm_up: int,
    ) -> None:
        super().__init__()
        self.inputs = Inputs(observation_space)
        self.stacks, self.learning_rate, self.batch_share, self.warm_up = stacks, learning_rate, batch_share, warm_up
        blank = {
            key: th.zeros(1, *part.shape) + th.tensor(getattr(part, "start", 0))
            for key, part in parts_of(observation_space).items()
        }
        shapes = [tuple(frame.shape[1:]) for frame in self._frames(blank)]
        self.frame_moments: Any = nn.ModuleList(Moments(shape) for shape in shapes)
        self.returns, self.return_moments = RunningReturns(gamma), Moments(())
        self.target = Embedding(shapes, is_predictor=False).requires_grad_(False)
        self.predictor = Embedding(shapes, is_predictor=True)
        self.optimizer = th.optim.Adam(self.predictor.parameters(), learning_rate, fused=True)

    @property
    def is_warm(self) -> bool:
        return self.return_moments.count >= self.warm_up

    @property
    def is_warm_on_device(self) -> th.Tensor:
        return self.return_moments.n_rows >= self.warm_up

    @th.no_grad()
    def observe(self, observations: Observations | PyTorchObs, n_envs: int) -> th.Tensor:
        """Take newly reached observations into the statistics, and give their bonuses, (steps, n_envs).

        :param observations: (steps * n_envs, ...), step after step
        """
        was_warm = self.is_warm
        for chunk in self.tensors(observations):
            self.fit_whitening(chunk)
        errors = th.cat([self.errors(chunk) for chunk in self.tensors(observations)]).view(-1, n_envs)
        self.return_moments.update(self.returns(errors).flatten())
        return self.return_moments.scale(errors) * was_warm

    def fit_whitening(self, observations: PyTorchObs) -> None:
        for moments, frame in zip(self.frame_moments, self._frames(observations), strict=True):
            moments.update(frame)

    @th.no_grad()
    def forward(self, observations: PyTorchObs) -> th.Tensor:
        """The bonus for reaching each observation now, (batch,)."""
        return self.return_moments.scale(self.errors(observations)) * self.is_warm_on_device

    def loss(self, observations: PyTorchObs) -> th.Tensor:
        """The predictor's, on all these observations. Like :meth:`forward`, it reads nothing back from the device."""
        frames = self._whitened(observations)
        return F.mse_loss(self.predictor(frames), self.target(frames))

    def learn(self, observations: Any, batches: list[np.ndarray]) -> th.Tensor:
        """Take a step on a share of each batch of shuffled rows, and give the mean loss."""
        shares = [rows[: max(round(self.batch_share * len(rows)), 1)] for rows in batches]
        self.optimizer.param_groups[0]["lr"] = self.learning_rate  # loading brings back the saved one
        losses = []
        # The target and the whitening stay as they are, so many steps' inputs are prepared at once.
        for group in itertools.batched(shares, max(CHUNK_ROWS // len(shares[0]), 1)):
            frames = self._whitened(map_parts(self._tensor, get_rows(observations, np.concatenate(group))))
            sizes = [len(rows) for rows in group]
            for target, *inputs in zip(*(part.split(sizes) for part in (self.target(frames), *frames)), strict=True):
                loss = F.mse_loss(self.predictor(inputs), target)
                self.optimizer.zero_grad()
                loss.backward()
                self.optimizer.step()
                losses.append(loss.detach())
        return th.stack(losses).mean()

    def tensors(self, observations: Observations | PyTorchObs) -> Iterator[PyTorchObs]:
        """Move any number of observations to the device, a few at a time."""
        return (map_parts(self._tensor, chunk) for chunk in chunks(observations))

    def _tensor(self, part: np.ndarray | th.Tensor) -> th.Tensor:
        device = self.return_moments.mean.device
        return to_device(part, device) if isinstance(part, np.ndarray) else part.to(device)

    def _frames(self, observations: PyTorchObs) -> list[th.Tensor]:
        parts, plain = parts_of(self.inputs.forward(observations)), parts_of(self.inputs.space)
        frames = []
        for key, stacks in self.stacks.items():
            space, batch = plain[key or OBSERVATION_KEY], parts[key or OBSERVATION_KEY]
            part: Any = preprocess_obs(batch.reshape(-1, *space.shape or ()), space, normalize_images=False)
            frames.append(as_image(newest_frame(part if part.dim() > 1 else part.unsqueeze(1), stacks)))
        return frames

    def _whitened(self, observations: PyTorchObs) -> list[th.Tensor]:
        return list(map(Moments.whiten, self.frame_moments, self._frames(observations)))

    def errors(self, observations: PyTorchObs) -> th.Tensor:
        frames = self._whitened(observations)
        return (self.predictor(frames) - self.target(frames)).square_().mean(dim=1)


def make_novelty(model: Any) -> Novelty:
    """Build the module that an algorithm's arguments describe. It leaves torch's random stream as it was."""
    if model._stacks is None:  # saved with the model, which may be loaded with no environment
        if model.env is None:
            raise ValueError("To add the bonus to a model that was saved without one, pass its env to load().")
        model._stacks = find_stacks(model.env)
    settings = model.intrinsic_gamma, model.rnd_learning_rate, model.rnd_batch_share, model.rnd_warm_up
    with th.random.fork_rng(devices=[]):
        return Novelty(model.observation_space, model._stacks, *settings).to(model.device)
