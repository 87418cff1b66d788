import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch as th
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env

from sb3_horizon import C51, HDQN, RNDPPO, ActionMaskObservation, QLearner, Rainbow, export_policy
from sb3_horizon.games.game2048 import ConvBoardPolicy
from tests.envs import OBSERVATION_SPACES, Anything, Doors, Picky
from tests.saving.runs import make

POLICIES = {
    "recurrent and masked": (HDQN, lambda: ActionMaskObservation(Doors(start=3)), {}),
    "2048": (HDQN, lambda: gym.make("sb3_horizon/2048-v0"), {"policy": ConvBoardPolicy}),
    "pixels": (Rainbow, lambda: Anything(OBSERVATION_SPACES["image"]), {"policy_kwargs": None}),
    "dict": (C51, lambda: Anything(OBSERVATION_SPACES["dict"]), {}),
    "quantiles": (QLearner, lambda: gym.make("Acrobot-v1"), {"distribution": "quantile", "value_rescaling": True}),
    "joint": (Rainbow, lambda: gym.make("Pendulum-v1"), {}),
    "factored": (HDQN, lambda: ActionMaskObservation(Picky(spaces.MultiDiscrete([3, 2, 4, 5]))), {}),
    "masked actor": (RNDPPO, lambda: ActionMaskObservation(Picky(spaces.MultiDiscrete([3, 2]))), {}),
    "continuous actor": (RNDPPO, lambda: gym.make("Pendulum-v1"), {}),
}


@pytest.mark.parametrize("name", POLICIES)
def test_exports_play_as_predict_does(name, tmp_path):
    algorithm, make_env, kwargs = POLICIES[name]
    model = make(algorithm, make_vec_env(make_env, 5), **kwargs).learn(60)
    program = export_policy(model)
    th.export.save(program, tmp_path / "policy.pt2")
    th.onnx.export(program, f=tmp_path / "policy.onnx", dynamo=True, verbose=False)
    exported, session = (
        th.export.load(tmp_path / "policy.pt2").module(),
        onnxruntime.InferenceSession(tmp_path / "policy.onnx"),
    )

    observations, state = model.env.reset(), None
    memory = [np.zeros((5, 2, 64), np.float32)] * (algorithm is HDQN)
    for _ in range(6):
        actions, state = model.predict(observations, state, deterministic=True)
        is_dict = isinstance(observations, dict)
        tensors = {key: th.tensor(part) for key, part in observations.items()} if is_dict else th.tensor(observations)
        results = exported(tensors, *map(th.tensor, memory))
        np.testing.assert_allclose(results[0] if memory else results, actions, atol=1e-5)
        arrays = [*(observations.values() if is_dict else [observations]), *memory]
        onnx_actions, *memory = session.run(
            None, dict(zip((each.name for each in session.get_inputs()), arrays, strict=True))
        )
        np.testing.assert_allclose(onnx_actions, actions, atol=1e-5)
        observations = model.env.step(actions)[0]
    assert any(weight.requires_grad for weight in model.policy.parameters())  # the model is as it was


def test_a_compiled_policy_keeps_its_memory_and_takes_parameters():
    model = make(HDQN, gym.make("CartPole-v1"))
    model.policy = th.compile(model.policy, backend="eager")
    model.set_parameters(model.get_parameters())
    assert len(export_policy(model).module()(th.zeros(3, 4), th.zeros(3, 2, 64))) == 2
