"""TorchRL's side of benchmarks/speed.py: a Rainbow from its parts. It runs in an environment of its own."""

from collections.abc import Callable

import torch as th
from torch import nn
from torchrl.collectors import Collector
from torchrl.data import LazyTensorStorage, TensorDictPrioritizedReplayBuffer
from torchrl.envs import GymWrapper, MultiStepTransform, SerialEnv
from torchrl.modules import MLP, ConvNet, DistributionalQValueActor, NoisyLinear, reset_noise
from torchrl.objectives import DistributionalDQNLoss, HardUpdate
from workloads import BUFFER_SIZE, LEARNING_RATE, UPDATES_PER_TARGET_SYNC, WARM_UP_TRANSITIONS, Workload, serve

N_ATOMS, GAMMA, NATURE_FEATURES = 51, 0.99, 3136


class DuelingNetwork(nn.Module):
    """Gives logits of (..., atoms, actions). Images stay bytes until here, so that replay stores bytes."""

    def __init__(self, work: Workload) -> None:
        super().__init__()
        sample_env, self.scales = work.make_env(), work.env == "pixels"
        n_actions = int(sample_env.action_space.n)
        if work.env == "pixels":
            self.torso = ConvNet(4, None, [32, 64, 64], [8, 4, 3], [4, 2, 1], activation_class=nn.ReLU)
            width, hidden = NATURE_FEATURES, [work.width]
        else:
            n_inputs = sample_env.observation_space.shape[0]
            self.torso = MLP(n_inputs, work.width, None, [work.width], nn.ReLU, activate_last_layer=True)
            width, hidden = work.width, []
        self.advantage, self.value = (
            MLP(width, (N_ATOMS, count), len(hidden), hidden, nn.ReLU, layer_class=NoisyLinear)
            for count in (n_actions, 1)
        )

    def forward(self, observation: th.Tensor) -> th.Tensor:
        features = self.torso(observation / 255 if self.scales else observation)
        advantage = self.advantage(features)
        return self.value(features) + advantage - advantage.mean(dim=-1, keepdim=True)


def build(work: Workload, seed: int, device: str) -> Callable[[int], object]:
    th.manual_seed(seed)
    env = SerialEnv(work.n_envs, lambda: GymWrapper(work.make_env(), categorical_action_encoding=True))
    actor = DistributionalQValueActor(
        DuelingNetwork(work), th.linspace(0, 100, N_ATOMS), in_keys=["observation"], action_space="categorical"
    ).to(device)
    loss = DistributionalDQNLoss(actor, gamma=GAMMA)
    target_update = HardUpdate(loss, value_network_update_interval=UPDATES_PER_TARGET_SYNC)
    optimizer = th.optim.Adam(loss.parameters(), LEARNING_RATE)
    replay = TensorDictPrioritizedReplayBuffer(
        alpha=0.6,
        beta=0.4,
        storage=LazyTensorStorage(BUFFER_SIZE),
        batch_size=work.batch,
    )
    rollouts = iter(
        Collector(env, actor, frames_per_batch=work.every, policy_device=device, env_device="cpu", storing_device="cpu")
    )
    multi_step = MultiStepTransform(n_steps=3, gamma=GAMMA)

    def collect() -> None:
        """The transform stands outside the buffer, since a prioritised one fails on the steps that it holds back."""
        steps = multi_step.inv(next(rollouts).exclude("action_value"))
        if steps is not None:
            replay.extend(steps.reshape(-1))

    def train(transitions: int) -> None:
        for _ in range(transitions // work.every):
            collect()
            batch = replay.sample().to(device)
            batch["steps_to_next_obs"] = batch["steps_to_next_obs"].view(-1, 1)
            optimizer.zero_grad()
            loss(batch)["loss"].backward()
            optimizer.step()
            target_update.step()
            replay.update_tensordict_priority(batch)
            actor.apply(reset_noise)

    for _ in range(WARM_UP_TRANSITIONS // work.every):
        collect()
    return train


serve(build)
