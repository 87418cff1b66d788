import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import yaml

from sb3_horizon import Rainbow
from sb3_horizon.command import main
from sb3_horizon.studies import Run, run_study
from sb3_horizon.studies.designs import comparison_lines
from sb3_horizon.studies.study_file import read_study
from sb3_horizon.zoo.configs import ROOT
from tests.saving.runs import assert_same

BASE = """
algo: rainbow
env: CartPole-v1
params: {n_timesteps: 3e2, n_envs: 1, batch_size: 16, learning_starts: 50, train_freq: 8, gradient_steps: 1}
seeds: [1]
evaluation_episodes: 3
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def study_file(text, base=BASE):
        Path("my study.yml").write_text(base + text)
        return "my study.yml"

    return study_file


def test_an_ablation_runs_to_its_report_around_a_failure_and_redoes_only_what_changed(write, refusal, capsys):
    parts = "leave_out:\n  noise: {noisy: false}\n  '=sense': {gamma: 7}\n"
    assert "1 of the runs failed" in refusal("study", write(parts))
    assert "no =sense, seed 1: ValueError: gamma must be" in capsys.readouterr().out
    output = Path("logs/studies/my study")
    summary = pd.read_csv(output / "report_files/summary.csv")
    assert summary[["variant", "scored_episodes"]].to_numpy().tolist() == [["base", 3], ["no noise", 3]]
    assert [Rainbow.load(Run(folder).model_path()).noisy for folder in summary["runs"]] == [True, False]
    assert "gamma must be" in (output / "report.html").read_text()

    changed = write("leave_out:\n  noise: {noisy: false, n_steps: 1}\n")
    assert run_study(changed, dry_run=True).summary["state"].tolist() == ["done", "to do"]
    told = []
    result = run_study(changed, tell=told.append)
    assert (told, result.failures) == (["Done: no noise, seed 1"], [])
    assert Rainbow.load(Run(result.summary["runs"][1]).model_path()).n_steps == 1


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_a_stopped_study_goes_on_within_its_run(write):
    file = write("variants:\n  long: {params: {n_timesteps: 3000}}\n")
    study = subprocess.Popen([sys.executable, "-c", "from sb3_horizon.command import main; main()", "study", file])
    while not [log for log in Path().glob("logs/**/0.monitor.csv") if log.read_text().count("\n") > 8]:
        assert study.poll() is None
        time.sleep(0.02)
    study.send_signal(signal.SIGINT)
    assert study.wait() == 130
    assert 0 < Rainbow.load(next(Path().glob("logs/**/checkpoint.zip"))).num_timesteps < 3000
    assert run_study(file, dry_run=True).summary["state"].tolist() == ["begun"]

    resumed, unbroken = (Run(run_study(file, output).summary["runs"][0]) for output in (None, "unbroken"))
    assert len(list(resumed.folder.glob("*.monitor.csv"))) == 2
    assert_same(*(Rainbow.load(each.model_path()) for each in (resumed, unbroken)))
    assert resumed.log()["return"].tolist() == unbroken.log()["return"].tolist()


def test_transfer_tests_and_fine_tunes_on_other_environments(write):
    target = "{env_kwargs: {max_episode_steps: 4}, fine_tune: {n_timesteps: 20}}"
    summary = run_study(write(f"transfer:\n  short: {target}\n")).summary
    assert summary["variant"].tolist() == ["base", "base on short, zero-shot", "base on short, fine-tuned"]
    assert summary["best"][0] > 4 == summary["best"][1] == summary["best"][2]
    source, tuned = (Rainbow.load(Run(summary["runs"][i]).model_path()) for i in (0, 2))
    assert tuned._n_updates == source._n_updates > 0  # its 20 steps only collect
    assert tuned.num_timesteps < 30


def test_coordinate_descent_keeps_each_parameters_best_value(write):
    limits = "[{max_episode_steps: 3}, {max_episode_steps: 6}]"
    result = run_study(write(f"coordinate_descent:\n  env_kwargs: {limits}\n  n_steps: [3]\n"))
    assert result.summary["mean"].tolist() == [3, 6, 6]
    assert yaml.safe_load(result.best_config.read_text())["CartPole-v1"]["env_kwargs"] == {"max_episode_steps": 6}


def test_a_failed_trial_is_tried_again_and_counts_are_whole(write):
    Path("own.py").write_text("from gymnasium import Wrapper as Plain\nopen('level.txt').close()")
    file = write("optuna: {trials: 1, params: {env_wrapper: own.Plain}, ranges: {n_steps: {low: 2, high: 9}}}")
    assert "level.txt" in run_study(file).failures[0]
    Path("level.txt").touch()
    with patch("os.symlink", side_effect=OSError("as on Windows, without privileges")):
        assert yaml.safe_load(run_study(file).best_config.read_text())["CartPole-v1"]["n_steps"] in range(2, 10)


def test_a_variant_plays_by_sampling_without_training_again(write):
    summary = run_study(write("variants: {a: , b: {deterministic: false}}")).summary
    assert summary["play"].tolist() == ["greedy", "sampled"]
    assert summary["runs"].nunique() == 1


OWN_CODE = {
    "maze/__init__.py": "import gymnasium\ngymnasium.register('OwnMaze-v0', 'maze.env:Maze')",
    "maze/env.py": "from . import walls\ndef step():\n    from .parts.doors import KEY\n    import_module('rules')",
    "maze/walls.py": "",
    "maze/parts/doors.py": "KEY = 1",
    "maze/plots.py": "",
    "rules.py": "",
    "networks.py": "import layers",
    "layers.py": "",
    "shaping.py": "",
}


def test_a_run_is_known_by_all_of_the_users_code_that_it_imports(write, monkeypatch):
    for name, text in OWN_CODE.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.syspath_prepend(".")
    params = "{policy: networks.Policy, env_wrapper: [{shaping.Bonus: {}}]}"
    file = write(f"algo: c51\nenv: OwnMaze-v0\ngym_packages: [maze]\nparams: {params}", base="")

    def job():
        return comparison_lines(read_study(file))[0].jobs[0]

    def changes_the_run(name, line):
        before = job()
        Path(name).write_text(f"{Path(name).read_text()}\n{line}")
        assert bool(before.changed_modules()) == (before.key != job().key)
        return before.key != job().key

    assert [name for name in OWN_CODE if not changes_the_run(name, "SIZE = 2")] == ["maze/plots.py"]
    assert not changes_the_run("maze/env.py", "# a comment")
    assert comparison_lines(read_study(write("")))[0].jobs[0].code == {}


def test_the_papers_optuna_protocol_ends_in_a_config_that_training_reads(write):
    study = yaml.safe_load((ROOT / "study_files/2048_optuna.yml").read_text())
    study["optuna"] |= {"trials": 2, "params": {"n_episodes": 4}, "last_episodes": 2}
    result = run_study(write(yaml.safe_dump(study), base=""))
    trials = pd.read_csv(result.report.with_name("trials.csv"))
    assert trials["value"].tolist() == [
        Run(folder).log()["largest_tile"][-2:].mean() for folder in result.summary["runs"]
    ]
    best = trials.loc[trials["value"].idxmax()]

    told = []
    assert run_study("my study.yml", tell=told.append).summary.equals(result.summary)
    assert not [line for line in told if line.startswith("Done")]
    tuned = write(f"algo: hdqn\nenv: {study['env']}\nconf_file: {result.best_config}\n", base="")
    config = comparison_lines(read_study(tuned))[0].jobs[0].config
    assert (config["gamma"], config["n_episodes"]) == (pytest.approx(best["params_gamma"]), 5000)


@pytest.mark.parametrize(
    ("cumulative", "last"), [("false", {"noisy": True, "dueling": False}), ("true", {"noisy": True, "dueling": True})]
)
def test_parts_are_added_one_at_a_time_or_on_top_of_each_other(write, cumulative, last):
    text = f"cumulative: {cumulative}\nadd:\n  a: {{dueling: true}}\n  b: {{noisy: true}}\n"
    lines = comparison_lines(read_study(write(text, BASE.replace("n_envs: 1", "dueling: false"))))
    assert [line.name for line in lines] == ["base", "+ a", "+ b"]
    assert last.items() <= lines[-1].jobs[0].config.items()


def test_a_variant_may_have_its_own_number_of_evaluation_episodes(write):
    lines = comparison_lines(read_study(write("variants: {a: , b: {evaluation_episodes: 0}}\nadd: {c: {tau: 0.5}}")))
    assert {line.name: line.episodes for line in lines} == {"base": 3, "a": 3, "b": 0, "+ c": 3}


def test_a_run_is_known_by_what_it_trains_with_and_not_by_its_name(write):
    def key(text, config="{policy: MlpPolicy, n_timesteps: 9}"):
        Path("own.yml").write_text(f"CartPole-v1: {config}")
        return comparison_lines(read_study(write(f"conf_file: own.yml\nvariants:\n  {text}")))[0].jobs[0].key

    assert key("a: {params: {tau: 5e-1}}") == key("no: {params: {tau: 0.5}}")
    assert (
        len(
            {key("a:"), key("a: {env_kwargs: {x: 1}}"), key("a: {algo: c51}"), key("a:", "{policy: MlpPolicy, tau: 1}")}
        )
        == 4
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_reads_the_same(write, encoding):
    expected = read_study(file := write("variants:\n  é: {}\n  0.10: {}\n"))
    Path(file).write_text(Path(file).read_text(), encoding=encoding, newline="\r\n")
    assert read_study(file) == expected
    assert list(expected.variants) == ["é", "0.10"]


@pytest.mark.parametrize("file", sorted(ROOT.glob("study_files/*.yml")), ids=lambda file: file.stem)
def test_a_dry_run_of_each_shipped_study_lists_its_runs_and_writes_nothing(write, file, capsys):
    main(["study", f"study_files/{file.name}", "--dry-run"])
    assert len(capsys.readouterr().out.splitlines()) > 5
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("leaveout: {}", "no key 'leaveout'. Did you mean 'leave_out'?"),
        ("variants: {a: {parms: {}}}", "variants > a: There is no key 'parms'. Did you mean 'params'?"),
        ("variants: {a: {gamma: 1}}", "go under 'params'"),
        ("add: {a: {duelling: true}}", "rainbow has no parameter 'duelling'. Did you mean 'dueling'?"),
        ("variants: {a: {algo: rainbw}}", "Did you mean 'rainbow'?"),
        ("variants: {a: {env: Cartpole-v1}}", "Did you mean 'CartPole-v1'?"),
        ("variants: {a: {conf_file: none.yml}}", "none.yml"),
        ("variants:\n  a: {}\n  a: {}", "line 9: 'a' is given twice"),
        ("variants: {a: , b: {evaluation_episodes: 9}}", "differ only in evaluation_episodes"),
        ("variants:\n\ta: {}", "Indent with spaces"),
        ("transfer: {a: {env_kwargs: {gravty: 1}}}", "refuses its env_kwargs"),
        ("variants: {a: {algo: PPO}}", "Did you mean 'ppo'?"),
        ("optuna: {ranges: {gama: [1]}}", "Did you mean 'gamma'?"),
        ("optuna: {ranges: {gamma: {low: 1, high: 0}}}", "low must be at most high"),
        ("coordinate_descent: {gamma: 1}", "coordinate_descent > gamma: Input should be a valid list"),
    ],
)
def test_a_mistake_gets_one_line_before_any_training(write, refusal, text, message):
    assert message in refusal("study", write(text))
    assert not Path("logs").exists()
