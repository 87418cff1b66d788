import numpy as np
import pytest
import torch as th
from sb3_contrib import QRDQN
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecMonitor

from sb3_horizon import RNDPPO
from sb3_horizon.games.game2048 import Game2048VecEnv, engine
from sb3_horizon.games.game2048.baselines import DQNBoardPolicy, PPOBoardPolicy, QRDQNBoardPolicy

ONLY_DOWN = engine.observe(np.array([1, 2, 3, 4] + [0] * 12))
FINISHED = engine.observe(np.array([1, 2, 1, 2, 2, 1, 2, 1] * 2))


@pytest.mark.parametrize(
    ("algorithm", "policy", "settings"),
    [
        (DQN, DQNBoardPolicy, {"buffer_size": 2000, "train_freq": 20}),
        (QRDQN, QRDQNBoardPolicy, {"buffer_size": 2000, "train_freq": 20}),
        (PPO, PPOBoardPolicy, {"n_steps": 128, "n_epochs": 1}),
        (RNDPPO, PPOBoardPolicy, {"n_steps": 128, "n_epochs": 1}),
    ],
)
def test_greedy_play_is_legal_after_training_and_loading(algorithm, policy, settings, tmp_path):
    algorithm(policy, VecMonitor(Game2048VecEnv(8)), seed=0, **settings).learn(2000).save(tmp_path / "model")
    model, games = algorithm.load(tmp_path / "model"), Game2048VecEnv(8)
    assert all(parameter.isfinite().all() for parameter in model.policy.parameters())
    boards = games.reset()
    for _ in range(200):
        previous, (boards, *_) = boards, games.step(model.predict(boards, deterministic=True)[0])
        assert (boards != previous).any(axis=(1, 2, 3)).all()


@pytest.mark.parametrize(("algorithm", "policy"), [(DQN, DQNBoardPolicy), (QRDQN, QRDQNBoardPolicy)])
@pytest.mark.parametrize(("next_board", "done", "target"), [(ONLY_DOWN, False, 2), (FINISHED, True, 1)])
def test_targets_never_use_an_illegal_move(algorithm, policy, next_board, done, target):
    model = algorithm(policy, Game2048VecEnv(1), buffer_size=1, gamma=0.5, learning_rate=0)
    model._setup_learn(1)
    online, target_net = (network for name, network in model.policy.named_children() if "net" in name)
    for network, values in ((online, [target, 0, 0, 0]), (target_net, [9, 8, 2, 7])):
        weight, bias = list(network.parameters())[-2:]
        weight.data.zero_()
        bias.data.view(-1, 4).copy_(th.tensor(values))
    # The stored move is illegal too, as exploration's can be.
    model.replay_buffer.add(ONLY_DOWN[None], next_board[None], np.array([0]), np.array([1]), np.array([done]), [{}])
    model.train(gradient_steps=1, batch_size=1)
    assert model.logger.name_to_value["train/loss"] == 0


def test_the_networks_have_the_papers_shapes():
    games = Game2048VecEnv(1)

    def shapes(network):
        return [tuple(parameter.shape) for parameter in network.parameters() if parameter.dim() > 1]

    assert shapes(DQN(DQNBoardPolicy, games, buffer_size=1).q_net) == [(256, 16), (256, 256), (4, 256)]
    assert shapes(PPO(PPOBoardPolicy, games).policy) == [(256, 256), (256, 256), (4, 256), (1, 256)]
    quantile_net = QRDQN(QRDQNBoardPolicy, games, buffer_size=1).quantile_net
    assert shapes(quantile_net) == [(64, 16, 2, 2), (128, 64, 2, 2), (256, 512), (4 * 51, 256)]
