import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.callbacks import ConvertCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from sb3_horizon import C51, HDQN, RNDPPO, ActionMaskObservation, Checkpoints, QLearner, Rainbow
from sb3_horizon.games.game2048 import SYMMETRIES, MonotonicityBonus, OneHotBoardPolicy, batch_games
from tests.envs import Counter, Doors
from tests.saving.runs import assert_same, cartpoles, make, stop_at

GAME = "sb3_horizon/2048-v0"
BOARDS = {"policy": OneHotBoardPolicy}


class KnownDoors(Doors):
    state_attributes = ("t", "closed")


RUNS = {
    "c51": (C51, cartpoles, {"exploration_fraction": 0.9}),
    "rainbow": (Rainbow, cartpoles, {"train_freq": 3, "gradient_steps": -1}),
    "hdqn": (HDQN, cartpoles, {"rnd": True, "rnd_warm_up": 50}),
    "rnd_ppo": (RNDPPO, cartpoles, {}),
    "bfloat16": (
        Rainbow,
        cartpoles,
        {"precision": "bfloat16", "batch_size": 256, "policy_kwargs": {"net_arch": [128] * 2}},
    ),
    "by episodes": (QLearner, lambda: cartpoles(1), {"train_freq": (2, "episode"), "gradient_steps": -1}),
    "held actions": (QLearner, cartpoles, {"exploration_hold": 20, "exploration_final_eps": 0.9}),
    "normalised stacks": (Rainbow, lambda: VecFrameStack(VecNormalize(make_vec_env("Acrobot-v1", 2)), 2), {}),
    "time limits": (C51, lambda: make_vec_env("MountainCar-v0", 1, env_kwargs={"max_episode_steps": 45}), {}),
    "gSDE": (RNDPPO, lambda: VecNormalize(make_vec_env("Pendulum-v1", 2)), {"use_sde": True}),
    "batched 2048": (HDQN, lambda: make_vec_env(GAME, 2, vec_env_cls=batch_games), BOARDS | {"symmetries": SYMMETRIES}),
    "shaped 2048": (Rainbow, lambda: MonotonicityBonus(gym.make(GAME)), BOARDS),
    "gymnasium-2048": (Rainbow, lambda: gym.make("gymnasium_2048:gymnasium_2048/TwentyFortyEight-v0"), BOARDS),
    "a user's": (Rainbow, lambda: ActionMaskObservation(KnownDoors()), {}),
}


@pytest.mark.parametrize("name", RUNS)
def test_stopping_and_resuming_gives_the_weights_of_an_unbroken_run(name, tmp_path):
    algorithm, make_env, kwargs = RUNS[name]
    folder = tmp_path / "my checkpoints"
    unbroken = make(algorithm, make_env(), **kwargs).learn(320)
    make(algorithm, make_env(), **kwargs).learn(320, [Checkpoints(folder), ConvertCallback(stop_at(96))])
    assert not algorithm.resume(folder, make_env(), stop_at(202)).is_finished  # within a rollout, on a turned ring
    resumed = algorithm.resume(folder, make_env())
    assert_same(resumed, unbroken)
    assert_same(algorithm.resume(folder, make_env()), unbroken)  # which has nothing left to do


def test_a_budget_in_episodes_goes_on_too(tmp_path):
    unbroken = make(Rainbow, cartpoles()).learn(total_episodes=12)
    make(Rainbow, cartpoles()).learn(callback=[Checkpoints(tmp_path), ConvertCallback(stop_at(60))], total_episodes=12)
    assert_same(Rainbow.resume(tmp_path, cartpoles()), unbroken)


@pytest.mark.parametrize("algorithm", [Rainbow, HDQN])
@pytest.mark.parametrize("n_envs", [1, 3])
def test_unknown_environments_have_their_open_episodes_cut_off(algorithm, n_envs, tmp_path):
    model = make(algorithm, Counter(length=50), gamma=1)
    model.learn(120, [Checkpoints(tmp_path), ConvertCallback(stop_at(30))])
    resumed = algorithm.resume(tmp_path, make_vec_env(lambda: Counter(length=50), n_envs))
    replay = resumed.replay_buffer
    assert replay.size() == resumed.num_timesteps >= 120
    assert replay.timeline.successors[29] == -1
    assert not replay.timeline.terminated[29]
    counts = [replay.observations.read(2 * np.arange(replay.size()) + later) for later in (0, 1)]
    np.testing.assert_array_equal(counts[1] - counts[0], 1)


@pytest.mark.parametrize("algorithm", [HDQN, RNDPPO])
def test_statistics_come_back_with_another_number_of_environments(algorithm, tmp_path):
    first, second = VecNormalize(cartpoles(2)), VecNormalize(cartpoles(4))
    make(algorithm, first).learn(64, Checkpoints(tmp_path))
    model = algorithm.resume(tmp_path, second)
    np.testing.assert_array_equal(second.obs_rms.mean, first.obs_rms.mean)
    assert second.ret_rms.count == first.ret_rms.count
    assert model.learn(64, reset_num_timesteps=False).num_timesteps == 128
    with pytest.raises(ValueError, match="Wrap the environment as it was"):
        algorithm.resume(tmp_path, cartpoles())


@pytest.mark.parametrize("algorithm", [Rainbow, RNDPPO])
def test_fine_tuning_a_finished_run_has_fresh_schedules(algorithm, tmp_path):
    make(algorithm, cartpoles()).learn(64, Checkpoints(tmp_path))
    model = algorithm.load(tmp_path / "checkpoint", cartpoles()).learn(3200, stop_at(100))
    assert model.policy.optimizer.param_groups[0]["lr"] == pytest.approx(1e-3, rel=0.05)


def test_resuming_needs_a_checkpoint(tmp_path):
    with pytest.raises(FileNotFoundError, match="no checkpoint"):
        Rainbow.resume(tmp_path, cartpoles())
    make(Rainbow, cartpoles()).save(tmp_path / "model")
    with pytest.raises(ValueError, match="a model without its run"):
        Rainbow.resume(tmp_path / "model.zip", cartpoles())


def test_evaluations_and_tensorboard_go_on_where_they_were(tmp_path):
    def evaluating():
        return EvalCallback(cartpoles(1), eval_freq=20, n_eval_episodes=1, log_path=tmp_path, verbose=0)

    logs = {"tensorboard_log": str(tmp_path / "boards")}
    make(Rainbow, cartpoles(), **logs).learn(160, [Checkpoints(tmp_path), evaluating(), ConvertCallback(stop_at(90))])
    make(Rainbow, cartpoles(), **logs).learn(8)
    assert Rainbow.resume(tmp_path, cartpoles(), evaluating()).logger.dir.endswith("Rainbow_1")
    assert np.load(tmp_path / "evaluations.npz")["timesteps"].tolist() == [40, 80, 120, 160]
    with pytest.raises(ValueError, match="buffer_size has to stay"):
        Rainbow.resume(tmp_path, cartpoles(), buffer_size=999)
