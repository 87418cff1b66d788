"""On a real cluster of two nodes. Starting processes is slow, so each test goes through a whole story."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor, load_results

from sb3_horizon import Rainbow
from sb3_horizon.command import main
from sb3_horizon.distributed import RayVecEnv
from sb3_horizon.distributed.cluster import confined
from sb3_horizon.studies import Run, run_study
from tests.envs import OBSERVATION_SPACES, Anything, Rota

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")
NODE = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100_000_000}


@pytest.fixture(autouse=True)
def usual_priority(monkeypatch):
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or they crawl beside the other tests


@pytest.fixture
def cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    with confined():
        head = NODE | {"include_dashboard": False, "_system_config": checks}
        nodes = Cluster(initialize_head=True, head_node_args=head)
        second = nodes.add_node(**NODE).node_id
    handler = signal.getsignal(signal.SIGTERM)  # which Ray replaces
    with ray.init(nodes.address):  # until the head has heard of the second node, it places nothing there
        where = ray.remote(scheduling_strategy=NodeAffinitySchedulingStrategy(second, soft=True))(
            lambda: ray.get_runtime_context().get_node_id()
        )
        assert any(ray.get(where.remote()) == second or time.sleep(0.2) for _ in range(100))
    monkeypatch.chdir(tmp_path)  # which the nodes know nothing of
    yield nodes
    ray.shutdown()
    nodes.shutdown()
    signal.signal(signal.SIGTERM, handler)


def test_a_vec_env_acts_as_a_local_one_and_outlives_its_workers(cluster):
    class Located(gym.Wrapper):
        level = 0

        def where(self):
            return ray.get_runtime_context().get_node_id(), os.getpid()

        def step(self, action):
            if self.level < 0:
                raise KeyError("a fault of the user's")
            return self.env.step(action)

    gym.register("OnlyKnownHere-v0", lambda: Anything(deepcopy(OBSERVATION_SPACES["dict"])), disable_env_checker=True)
    options = {"n_envs": 3, "seed": 5, "wrapper_class": Located}
    local = make_vec_env("OnlyKnownHere-v0", **options)
    remote = {"vec_env_cls": RayVecEnv, "vec_env_kwargs": {"address": cluster.address}}
    env = make_vec_env("OnlyKnownHere-v0", monitor_dir="logs", **options, **remote)
    nodes, pids = zip(*env.env_method("where"), strict=True)
    assert nodes[0] == nodes[1] != nodes[2]

    np.testing.assert_equal(env.reset(), local.reset())
    n_episodes = 0
    for actions in np.random.randint(3, size=(30, 3)):
        steps = env.step(actions), local.step(actions)
        for info in (*steps[0][3], *steps[1][3]):
            info.get("episode", {}).pop("t", None)
        np.testing.assert_equal(*steps)
        n_episodes += steps[0][2].sum()
    env.set_attr("level", 7, indices=[-1, 0])
    assert env.get_attr("level", [2, 1, 0]) == [7, 0, 7]
    assert (env.has_attr("level"), env.has_attr("other"), env.env_is_wrapped(Monitor)) == (True, False, [True] * 3)

    os.kill(pids[2], signal.SIGKILL)
    with pytest.warns(RuntimeWarning, match="environments 2 to 2 died"):
        observations, rewards, dones, infos = env.step(actions)
    np.testing.assert_equal(observations["x"][:2], local.step(actions)[0]["x"][:2])
    np.testing.assert_equal(infos[2]["terminal_observation"], {key: part[2] for key, part in steps[0][0].items()})
    assert (rewards[2], dones[2], infos[2]["TimeLimit.truncated"]) == (0, True, True)
    assert env.get_attr("level") == [7, 0, 7]
    assert len(load_results("logs")) == n_episodes + dones[:2].sum()

    assert PPO("MultiInputPolicy", env, n_steps=8, batch_size=24, n_epochs=1).learn(24).num_timesteps == 24
    assert DQN("MultiInputPolicy", env, buffer_size=50, learning_starts=9).learn(24)._n_updates > 0
    os.kill(pids[0], signal.SIGKILL)  # now noticed between steps
    with pytest.warns(RuntimeWarning, match="environments 0 to 1 died"):
        assert len(env.get_attr("left")) == 3  # which a reset sets
    assert [info.get("lost_step") for info in env.step(actions)[3]] == [True, True, None]
    assert tuple(node for node, _ in env.env_method("where")) == nodes  # both replacements kept their places
    with pytest.raises(ValueError, match="room for 0 actors"):
        RayVecEnv([Anything], actor_options={"num_gpus": 1})
    env.set_attr("level", -1, indices=0)
    with pytest.raises(KeyError, match=r"(?s)in step.*a fault of the user's"):
        env.step(actions)
    env.close()

    masked = Rainbow("MlpPolicy", make_vec_env(Rota, **remote)).learn(12)  # with two truncations, whose masks it needs
    masked.env.close()
    assert masked.replay_buffer.size() == 12


def test_a_study_loses_no_result_with_a_node(cluster):
    Path("study.yml").write_text("""
        algo: rainbow
        env: CartPole-v1
        seeds: [1]
        evaluation_episodes: 2
        params: {n_timesteps: 100, n_envs: 1, batch_size: 16, learning_starts: 50, train_freq: 8, gradient_steps: 1}
        variants:
          short:
          long:
            params:
              n_timesteps: 2000
              callback: [{sb3_horizon.Checkpoints: {every_steps: 1000}}, tests.distributed.waiting.WaitToBeKilled]
    """)
    # Only the second node has cores, so that both runs go there.
    ray.init(cluster.address)
    head = NodeAffinitySchedulingStrategy(cluster.head_node.node_id, soft=False)
    occupant = ray.remote(num_cpus=1, scheduling_strategy=head)(type("Occupant", (), {})).remote()
    ray.get(occupant.__ray_ready__.remote())
    with ThreadPoolExecutor(1) as threads:

        def kill_the_node():
            deadline = time.monotonic() + 200
            while (
                not (saved := list(Path().glob("logs/**/checkpoint.zip")))
                or Rainbow.load(saved[0]).num_timesteps < 1000
            ):
                assert time.monotonic() < deadline
                time.sleep(0.2)
            finished = {path: path.stat().st_mtime_ns for path in Path().glob("logs/**/evaluation.csv")}
            (node,) = cluster.worker_nodes
            processes = psutil.Process(node.all_processes["raylet"][0].process.pid).children(recursive=True)
            cluster.remove_node(node, allow_graceful=False)
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
            ray.kill(occupant)
            return finished

        killing = threads.submit(kill_the_node)
        main(["study", "study.yml", "--ray", cluster.address, "--workers", "1"])
    ((evaluation, written),) = killing.result().items()
    assert evaluation.stat().st_mtime_ns == written

    summary = run_study("study.yml").summary  # which has nothing left to do
    assert summary[["variant", "scored_episodes"]].to_numpy().tolist() == [["short", 2], ["long", 2]]
    long = Run(summary["runs"][1])
    assert "from step 1,000" in (long.folder.parents[1] / "log.txt").read_text()
    assert Rainbow.load(long.model_path()).num_timesteps == 2000
    assert 1500 < long.log()["steps"].max() <= 2000  # no episode is lost, and none counts twice
    assert not list(Path().glob("logs/**/checkpoint.zip"))
    with pytest.raises(SystemExit, match=r"No node has 1 CPU and 0\.5 GPU"):
        main(["study", "study.yml", "--ray", cluster.address, "--gpus", "0.5"])


def test_ctrl_c_brings_back_a_checkpoint_of_each_run_under_way(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    callback = f"{{tests.distributed.waiting.SayTrainingHasBegun: {{path: '{tmp_path / 'begun'}'}}}}"
    Path("study.yml").write_text(
        f"{{algo: c51, env: CartPole-v1, seeds: [1, 2], params: {{n_timesteps: 1e8, callback: [{callback}]}}}}"
    )
    # Each run takes all cores, so that the second is still waiting for room.
    options = ["--ray", "local", "--workers", "2", "--cpus", str(int(ray._private.utils.get_num_cpus()))]
    command = [sys.executable, "-c", "from sb3_horizon.command import main; main()", "study", "study.yml", *options]
    with subprocess.Popen(command, start_new_session=True) as study:
        while not Path("begun").exists():
            assert study.poll() is None
            time.sleep(0.1)
        os.killpg(study.pid, signal.SIGINT)  # as a terminal does
    assert study.returncode == 130
    (checkpoint,) = Path().glob("logs/**/checkpoint.zip")
    assert Rainbow.load(checkpoint).num_timesteps > 0


def test_the_zoo_starts_a_ray_of_its_own_that_stays_off_the_network(tmp_path):
    (tmp_path / "ray.yml").write_text(
        "CartPole-v1: {policy: MlpPolicy, n_timesteps: 200, n_envs: 1, vec_env: sb3_horizon.distributed.RayVecEnv}"
    )
    command = ["rl_zoo3.train", "--algo", "c51", "--env", "CartPole-v1", "--conf-file", "ray.yml", "--eval-freq", "-1"]
    zoo, listening = psutil.Popen([sys.executable, "-m", *command], cwd=tmp_path, stdout=subprocess.DEVNULL), set()
    while zoo.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in (zoo, *zoo.children(recursive=True)):
                listening |= {each.laddr.ip for each in process.net_connections() if each.status == psutil.CONN_LISTEN}
        time.sleep(0.5)
    assert zoo.returncode == 0
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}
    assert len(Run(tmp_path / "logs/c51/CartPole-v1_1").log()) > 3


JOIN_WITH_EACH_TOKEN = """
import os, subprocess, sys
from ray.cluster_utils import Cluster
from sb3_horizon.distributed.cluster import confined

with confined():
    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
join = "import sys; from sb3_horizon.distributed.cluster import connect; connect(sys.argv[1])"
command = [sys.executable, "-c", join, cluster.address]
for changes in ({"RAY_AUTH_TOKEN": "another"}, {"RAY_AUTH_MODE": "disabled"}):
    joining = subprocess.run(command, env=os.environ | changes, capture_output=True)
    print("Result:", joining.stderr.decode().splitlines()[-1])
"""


def test_a_wrong_or_missing_token_is_named_as_the_cause():
    variables = os.environ | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "the-cluster's"}
    output = subprocess.check_output([sys.executable, "-c", JOIN_WITH_EACH_TOKEN], env=variables, text=True)
    assert output.count("Result: PermissionError: Authentication with the Ray cluster") == 2, output


@pytest.mark.parametrize(
    "event", ['"socket.getaddrinfo", "a.invalid", 80', '"socket.connect", None, ("192.0.2.1", 80)']
)
def test_the_guard_stops_and_records_a_contact_in_a_child_process(event, outside_contacts):
    """It raises the audit event alone, so no socket is involved."""
    child = subprocess.run([sys.executable, "-c", f"import sys; sys.audit({event})"], capture_output=True, text=True)
    assert "PermissionError" in child.stderr
    assert outside_contacts.read_text().count("socket.") == 1
    outside_contacts.unlink()
