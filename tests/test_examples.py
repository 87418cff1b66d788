import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Runs an example, and gives the numbers on the last line that it prints."""

    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        last_line = capsys.readouterr().out.strip().splitlines()[-1]
        return [float(number) for number in re.findall(r"-?\d+\.?\d*", last_line.replace(",", ""))]

    return run


def test_the_2048_demo_prints_a_score(example):
    n_games, mean, *_ = example("train_2048.py", "--games", "20")
    assert n_games == 200
    assert mean > 500


def test_the_first_agent_balances(example):
    assert example("first_agent.py")[0] > 100


@pytest.mark.parametrize("name", ["own_head.py", "own_exploration.py"])
def test_an_agent_with_a_users_own_part_balances(example, name):
    assert example(name)[0] > 100


def test_the_masked_agent_wins_at_nim(example):
    assert example("masked_environment.py")[0] == 1


def test_the_recurrent_agent_remembers_the_sign(example):
    assert example("memory_task.py")[0] == 1


def test_tuning_reports_its_best_trial(example):
    assert example("tuning.py", "--trials", "2", "--steps", "400")[0] >= 8
