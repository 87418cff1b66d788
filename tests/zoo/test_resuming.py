import os
import signal
from pathlib import Path

import numpy as np
import optuna
import pytest
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import load_results

from sb3_horizon import Rainbow
from tests.saving.runs import assert_same

CONFIG = """
CartPole-v1:
  policy: MlpPolicy
  n_envs: 2
  n_timesteps: 6.4e2
  learning_rate: lin_1e-3
  normalize: true
  batch_size: 32
  {own}
  callback:
    - sb3_horizon.Checkpoints: {{every_steps: 1e2}}
    - tests.zoo.test_resuming.Stop
"""
OWN = {"hdqn": "train_freq: 8", "rnd_ppo": "n_steps: 32"}
# CartPole-v0 has no entry in hyperparams, so tests on it get the plain defaults.


class Stop(BaseCallback):
    """Ends the run where the variable STOP says, with Ctrl-C or as a crash would."""

    def _on_step(self):
        how, _, step = os.environ.get("STOP", "never 0").partition(" ")
        if self.num_timesteps == int(step):
            signal.raise_signal(signal.SIGINT) if how == "interrupt" else 1 / 0
        return True


@pytest.mark.parametrize("algo", OWN)
def test_trained_agent_completes_a_broken_run_in_its_own_folder(zoo, algo, monkeypatch):
    Path("my config.yml").write_text(CONFIG.format(own=OWN[algo]))
    command = ["--conf-file", "my config.yml", "--eval-freq", "200", "--eval-episodes", "2"]
    unbroken, first = zoo(algo, "CartPole-v1", *command)
    monkeypatch.setenv("STOP", "interrupt 250")
    _, second = zoo(algo, "CartPole-v1", *command)
    # With none of the first command's options. The model saved at Ctrl-C stands for the checkpoint beside it.
    resume = ["--trained-agent", str(second / ("checkpoint.zip" if algo == "hdqn" else "CartPole-v1.zip"))]
    monkeypatch.setenv("STOP", "crash 490")
    with pytest.raises(ZeroDivisionError):
        zoo(algo, "CartPole-v1", *resume)
    monkeypatch.delenv("STOP")
    resumed, folder = zoo(algo, "CartPole-v1", *resume)
    assert folder == second
    assert_same(resumed, unbroken)
    assert sorted(load_results(second).r) == sorted(load_results(first).r)
    assert np.load(second / "evaluations.npz")["timesteps"].tolist() == [200, 400, 600]


def test_a_resumed_run_keeps_writing_all_that_its_first_command_asked_for(zoo, monkeypatch):
    Path("own.yml").write_text(CONFIG.format(own=OWN["hdqn"]))
    outputs = ["--tensorboard-log", "boards", "--save-freq", "200", "--save-replay-buffer", "--eval-freq", "-1"]
    monkeypatch.setenv("STOP", "interrupt 250")
    _, folder = zoo("rainbow", "CartPole-v1", "--conf-file", "own.yml", *outputs)
    with (folder / "0.monitor.csv").open("ab") as log:
        log.write(b'7,"\xff\n')
    monkeypatch.delenv("STOP")
    with pytest.warns(UserWarning, match="no whole episodes"):
        model, _ = zoo(
            "rainbow", "CartPole-v1", "--trained-agent", str(folder / "checkpoint.zip"), "--save-freq", "300"
        )
    model.load_replay_buffer(folder / "replay_buffer.pkl")
    assert model.replay_buffer.size() == 640
    assert {path.stem for path in folder.glob("rl_model*")} == {f"rl_model_{n}_steps" for n in (200, 300, 600)}
    assert model.tensorboard_log == str(Path("boards", "CartPole-v1"))
    assert len(list(Path("boards/CartPole-v1/Rainbow_1").iterdir())) == 2


class Rates(BaseCallback):
    seen = []  # noqa: RUF012

    def _on_step(self):
        self.seen.append(self.model.lr_schedule(self.model._current_progress_remaining))
        return True


@pytest.mark.parametrize(("stop", "first_rate", "last_step"), [("interrupt 100", 0.5e-3, 200), ("never 0", 1e-3, 200)])
def test_a_plain_model_keeps_its_schedules_only_if_it_is_unfinished(zoo, monkeypatch, stop, first_rate, last_step):
    def command(callback):
        return ["-n", "200", "-params", "n_envs:1", "learning_rate:'lin_1e-3'", f"callback:'{__name__}.{callback}'"]

    monkeypatch.setenv("STOP", stop)
    _, folder = zoo("c51", "CartPole-v0", *command("Stop"))
    Rates.seen.clear()
    model, _ = zoo("c51", "CartPole-v0", "--trained-agent", str(folder / "CartPole-v0.zip"), *command("Rates"))
    assert Rates.seen[0] == pytest.approx(first_rate, rel=0.02)
    assert model.num_timesteps == last_step


def test_numbers_with_exponents_are_numbers(zoo):
    entries = "policy: MlpPolicy, n_timesteps: 1e2, n_envs: 2e0, buffer_size: 1e5, learning_rate: 1e-4, tau: 5E-1"
    Path("typed.yml").write_text(f"CartPole-v1: {{{entries}, policy_kwargs: {{optimizer_kwargs: {{eps: 1e-5}}}}}}")
    model, _ = zoo("rainbow", "CartPole-v1", "--conf-file", "typed.yml", "-f", "logs")
    assert (model.buffer_size, model.lr_schedule(1), model.tau, model.n_envs) == (100_000, 1e-4, 0.5, 2)
    assert model.policy.optimizer.defaults["eps"] == 1e-5


class SpoilsFirstTrial(BaseCallback):
    n_trials = 0

    def _on_training_start(self):
        SpoilsFirstTrial.n_trials += 1
        if self.n_trials == 1:
            self.model.q_net.mlp[0].bias.data[:] = np.nan

    def _on_step(self):
        return isinstance(self.model, Rainbow)


def test_a_loss_that_is_not_finite_prunes_only_its_trial(zoo):
    callbacks = f"callback:['sb3_horizon.Checkpoints','{__name__}.SpoilsFirstTrial']"
    study = ["-optimize", "--n-trials", "2", "--storage", "sqlite:///study.db", "--study-name", "s", "--no-optim-plots"]
    zoo("rainbow", "CartPole-v0", "-n", "400", *study, "--eval-episodes", "1", "-params", callbacks, load=False)
    states = [trial.state.name for trial in optuna.load_study(study_name="s", storage="sqlite:///study.db").trials]
    assert states == ["PRUNED", "COMPLETE"]


def test_a_complete_run_is_left_alone_by_what_starts_from_its_snapshots(zoo):
    keeping = "callback:[{'sb3_horizon.Checkpoints':{'every_steps':100,'keep':2}}]"
    command = ["-n", "200", "--eval-freq", "200", "--eval-episodes", "1", "-params", "n_envs:1"]
    first, folder = zoo("c51", "CartPole-v0", *command, keeping)
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    tuned, _ = zoo("c51", "CartPole-v0", "--trained-agent", str(folder / "best_model.zip"), *command)
    assert tuned._n_updates > 1.5 * first._n_updates
    branch, other = zoo("c51", "CartPole-v0", "--trained-agent", str(folder / "checkpoint-1.zip"), *command)
    assert_same(branch, first)
    assert (other / "checkpoint.zip").exists()
    assert {path: path.read_bytes() for path in folder.glob("*.*")} == before
