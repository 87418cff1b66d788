import pytest
import torch as th
from stable_baselines3 import DQN

from sb3_horizon import QLearner, Rainbow
from tests.envs import OBSERVATION_SPACES, Anything, Chain


@pytest.mark.parametrize(
    ("policy", "space"), [("MlpPolicy", "box"), ("CnnPolicy", "image"), ("MultiInputPolicy", "dict")]
)
def test_it_has_the_values_and_the_settings_of_a_saved_dqn_and_trains_on(policy, space, tmp_path):
    env, layers = Anything(OBSERVATION_SPACES[space]), {"activation_fn": th.nn.Tanh}
    dqn = DQN(policy, env, buffer_size=50, learning_starts=4, batch_size=4, gamma=0.7, policy_kwargs=layers).learn(12)
    dqn.save(tmp_path / "dqn")
    model = QLearner.from_dqn(tmp_path / "dqn", env, double_q=True)
    seen = dqn.policy.obs_to_tensor(env.reset()[0])[0]
    th.testing.assert_close((model.q_net(seen), model.q_net_target(seen)), (dqn.q_net(seen), dqn.q_net_target(seen)))
    assert (model.gamma, model.buffer_size, model.double_q) == (0.7, 50, True)
    assert model.learn(12)._n_updates == 2


def test_other_layers_are_refused():
    with pytest.raises(ValueError, match="same layers"):
        Rainbow.from_dqn(DQN("MlpPolicy", Chain(), buffer_size=1), Chain())
