import shutil
from pathlib import Path

import pytest

from sb3_horizon.command import main
from sb3_horizon.studies import evaluate

AGENTS = Path(__file__).parents[1] / "trained_agents"


@pytest.fixture
def agent(tmp_path):
    """A copy, since evaluating writes into the folder."""
    return lambda name: shutil.copytree(AGENTS / name, tmp_path / name)


@pytest.mark.parametrize("name", ["mario", "mario_pixels", "2048"])
def test_each_is_small_and_can_be_watched(agent, name, tmp_path):
    assert sum(file.stat().st_size for file in (AGENTS / name).rglob("*")) < 10_000_000
    main(["watch", str(agent(name)), "--steps", "3", "-o", str(tmp_path / "play.gif")])
    assert (tmp_path / "play.gif").stat().st_size


@pytest.mark.parametrize("name", ["mario", "mario_pixels"])
def test_mario_clears_the_first_stage_from_the_fixed_start(agent, name):
    assert evaluate(agent(name), 1, env_kwargs={"stages": "1-1", "noop_max": 0}).episodes["flags"].tolist() == [1]


def test_2048_is_won(agent):
    assert evaluate(agent("2048"), 5).episodes["largest_tile"].median() >= 2048
