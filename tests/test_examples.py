import re
import runpy
import sys
from pathlib import Path

import pytest

from sb3_horizon.studies import evaluate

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


def test_the_car_runs_with_an_archive_and_without(example):
    assert example("return_then_explore.py", "--steps", "400") == [-200]


def test_marios_campaign_finds_a_route_and_goes_on_from_it(example, tmp_path):
    options = "run", "--stages", "1-4", "--updates", "5"
    example("mario_stages.py", *options, "--rounds", "f")
    assert len((tmp_path / "run/routes.jsonl").read_text().splitlines()) == 1
    *_, n_emulated = example("mario_stages.py", *options, "--rounds", "f", "--search-steps", "1")
    assert n_emulated > 200  # the route was played again
    assert evaluate(tmp_path / "run", 1).episodes["level"].tolist() == [4]
