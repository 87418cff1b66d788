import sys
from itertools import chain, repeat
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.registration import EnvSpec
from PIL import Image
from rl_zoo3.train import train
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy

from sb3_horizon.analysis.task import Task
from sb3_horizon.command import main
from sb3_horizon.games.game2048.task import board_traits
from sb3_horizon.games.mario.task import MarioTask
from sb3_horizon.studies import Run, evaluate, watch
from sb3_horizon.studies.evaluation import SEED, play
from sb3_horizon.studies.forecasts import Forecasts
from sb3_horizon.studies.players import Player
from tests.envs import Counter
from tests.games.test_mario_env import TO_THE_FLAG


def test_2048s_table_and_rows(run, capsys):
    folder = run("2048")
    main(["evaluate", str(folder), "--episodes", "30"])
    printed, games = capsys.readouterr().out, pd.read_csv(folder / "evaluation.csv")
    for name in (
        "Mean score",
        "Best score",
        "Largest tile 128",
        "Moves left",
        "in a corner",
        "Occupancy",
        "Monotonicity",
    ):
        assert name in printed
    assert f"{games['return'].max():,.0f}" in printed
    assert games["episode"].tolist() == list(range(30))
    assert games[["up", "right", "down", "left"]].sum(axis=1).tolist() == pytest.approx([1] * 30, abs=1e-3)
    assert games["largest_tile"].tolist() == [max(map(int, board.split())) for board in games["board"]]


# Boards share one generator, so those that have played their share would change the tiles of the rest.
@pytest.mark.parametrize(("name", "n_envs"), [("2048", 1), ("cartpole", 3), ("ppo_lstm", 3)])
def test_returns_are_those_of_sb3s_own_evaluation(run, name, n_envs):
    folder = run(name)
    player = Player(Run(folder), "final", n_envs, SEED)
    expected, _ = evaluate_policy(player.model, player.env, 6, return_episode_rewards=True)
    assert sorted(evaluate(folder, 6, n_envs=n_envs).episodes["return"]) == sorted(expected)


def test_leaving_out_finished_boards_changes_no_game(run, monkeypatch):
    folder = run("2048")
    first = evaluate(folder, 8).episodes
    assert evaluate(folder, 8).episodes.equals(first)
    assert not evaluate(folder, 8, seed=1).episodes.equals(first)
    unbatched = {"env_kwargs": {"max_episode_steps": 9999}}  # so that each board has a generator of its own
    first = evaluate(folder, 4, **unbatched).episodes
    monkeypatch.setattr(type(Run(folder).task), "idle_action", None)
    pd.testing.assert_frame_equal(evaluate(folder, 4, **unbatched).episodes, first)


def test_long_episodes_get_their_share():
    lengths = iter([1, 50])
    env = make_vec_env(lambda: Counter(next(lengths)), 2)
    player = SimpleNamespace(env=env, predict=lambda *_: (np.zeros(2, int), None))
    assert sorted(row["length"] for row in play(player, Task(), 7, None)) == [1] * 4 + [50] * 3


def test_an_endless_episode_is_refused():
    task = Task()
    task.max_steps = 20
    player = SimpleNamespace(env=make_vec_env(lambda: Counter(-1)), predict=lambda *_: (np.zeros(1, int), None))
    with pytest.raises(ValueError, match="max_episode_steps"):
        list(play(player, task, 1, None))


@pytest.mark.parametrize(("truncates", "last"), [(False, 1), (True, 114)])  # the model predicts its observation
def test_forecasts_meet_the_discounted_returns_that_follow(truncates, last):
    player = SimpleNamespace(
        env=make_vec_env(lambda: Counter(15, truncates)),
        predict=lambda *_: (np.zeros(1, int), None),
        return_quantiles=lambda observations, *_: observations,
        model=SimpleNamespace(gamma=0.5),
    )
    forecasts = Forecasts(player)
    list(play(player, Task(), 1, forecasts))
    result = forecasts.result()
    assert result["real"][np.argsort(-result["predicted"][:, 0])].tolist() == [
        2 + (last - 2) / 2**n for n in (0, 7, 14)
    ]


@pytest.mark.parametrize("name", ["2048", "cartpole", "qrdqn"])
def test_the_mean_of_a_forecast_is_its_actions_value(run, name):
    player = Player(Run(run(name)), "final", 2, 0)
    observations = player.env.reset()
    actions, _ = player.predict(observations, None, np.ones(2, bool))
    quantiles, (_, values) = (
        player.return_quantiles(observations, None, actions),
        player.action_values(observations, None),
    )
    assert actions.tolist() == np.nanargmax(values, axis=1).tolist()
    assert quantiles.mean(axis=1) == pytest.approx(np.nanmax(values, axis=1), abs=0.1 * np.ptp(quantiles))


def test_a_policy_without_masks_still_ends_its_games(run):
    assert evaluate(run("gymnasium-2048"), 4).episodes["length"].max() < 1000


def test_board_traits():
    board = np.array([[0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 2], [1, 2, 3, 4]], np.uint8)
    middle = np.zeros((4, 4), np.uint8)
    middle[1, 1] = 5
    assert board_traits(np.stack((board, middle))).tolist() == [[1, 7 / 16, 1], [0, 1 / 16, 22 / 24]]


def test_mario_is_reported_stage_by_stage_from_varied_starts(run, capsys):
    folder = run("mario")
    main(["evaluate", str(folder), "-n", "6", "--env-kwarg", "stages=[1-1, 4-1]", "--name", "two", "--n-envs", "2"])
    printed, episodes = capsys.readouterr().out, pd.read_csv(folder / "evaluation-two.csv")
    assert all(text in printed for text in ("1-1: flag", "4-1: distance", "up to 30 idle frames"))
    assert set(episodes["world"]) == {1, 4}


def test_each_attempt_at_a_stage_counts_in_the_whole_game():
    moves = chain(TO_THE_FLAG, repeat(1))  # and then into the first enemy of 1-2, with each life
    env = make_vec_env("sb3_horizon/MarioTiles-v0", env_kwargs={"stages": "game"})
    player, task = SimpleNamespace(env=env, predict=lambda *_: (np.array([next(moves)]), None)), MarioTask()
    found = {each.name: each.value for each in task.measures(pd.DataFrame(play(player, task, 1, None)))}
    assert (found["1-1: flag"], found["1-2: flag"], found["Stages cleared in a game"]) == (1, 0, 1)
    assert found["1-1: distance"] == pytest.approx(3161, abs=16)
    assert 40 < found["1-1: ticks to clear"] < 100
    assert sum(share for name, share in found.items() if name.startswith("1-2: dies")) == 1


@pytest.mark.parametrize("name", ["2048", "mario", "ppo", "ppo_lstm", "sac"])
def test_watching_records_the_game_beside_a_panel(run, name):
    folder = run(name)
    main(["watch", str(folder), "--output", "my play.gif", "--steps", "4"])
    picture = Player(Run(folder), "final", 1, 0, {"render_mode": "rgb_array"}).env
    picture.reset()
    with Image.open("my play.gif") as gif:
        assert 1 <= gif.n_frames <= 4
        assert gif.width > picture.get_images()[0].shape[1]


class Unseen(Counter):
    """Refuses to draw, draws nothing, draws text, or draws with shares of 1."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, how, render_mode=None):
        super().__init__(3)
        assert how != "refuses" or render_mode is None
        self.how, self.render_mode = how, render_mode

    def render(self):
        return {"nothing": None, "text": "|x|", "shares": np.full((5, 5, 3), [1.0, 0, 0])}[self.how]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("how", ["refuses", "nothing", "text", "shares"])
def test_watching_shows_the_values_whatever_the_environment_draws(run, monkeypatch, how):
    monkeypatch.setitem(gym.registry, "Unseen-v0", EnvSpec("Unseen-v0", Unseen, kwargs={"how": how}))
    monkeypatch.setattr(sys, "argv", ["", "--algo", "c51", "--env", "Unseen-v0", "-n", "4"])
    train()
    watch("logs/c51/Unseen-v0_1", "play.gif")
    with Image.open("play.gif") as gif:
        assert gif.n_frames == 3
        assert gif.convert("RGB").getpixel((0, 0)) == ((255, 0, 0) if how == "shares" else (255, 255, 255))


def test_a_missing_gymnasium_2048_gets_its_install_line(tmp_path, refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium_2048", None)
    (tmp_path / "study.yml").write_text("{algo: c51, env: gymnasium_2048/TwentyFortyEight-v0}")
    assert refusal("study", tmp_path / "study.yml").endswith("pip install --no-deps gymnasium-2048")


def test_watching_opens_a_window(run, monkeypatch):
    shown = []
    monkeypatch.setattr("pygame.display.flip", lambda: shown.append(1))
    watch(run("2048"), steps=3, fps=1000)
    assert len(shown) == 3


def test_the_best_model_can_be_chosen_and_a_changed_model_loses_its_evaluation(run):
    folder = run("ppo")
    evaluate(folder, 2, model="best")
    assert len(Run(folder).evaluation()) == 2
    (folder / "best_model.zip").write_bytes(b"another")
    assert Run(folder).evaluation() is None


def test_mistakes_get_one_line_with_the_fix(run, refusal, monkeypatch):
    folder = run("ppo")
    assert f"Did you mean '{folder}'" in refusal("evaluate", f"{folder}0")
    assert f"such as {folder}" in refusal("evaluate", folder.parent)
    assert "holds no zoo run" in refusal("evaluate", folder / "CartPole-v1")
    assert "--episodes" in refusal("evaluate", folder, "--episode", "3")
    assert "KEY=VALUE" in refusal("evaluate", folder, "--env-kwarg", "stages:1-1")
    assert "'gravty'" in refusal("evaluate", folder, "--env-kwarg", "gravty=1")
    assert "letters, digits" in refusal("evaluate", folder, "--name", "../x")
    assert "end in .gif" in refusal("watch", folder, "-o", "play.mp4")
    (folder / "CartPole-v1.zip").unlink()
    assert "Try --model best" in refusal("evaluate", folder)

    for name in [name for name in sys.modules if name.startswith("sb3_horizon.studies")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr("sb3_horizon.studies")
    monkeypatch.setitem(sys.modules, "pandas", None)
    assert 'pip install ".[zoo]"' in refusal("evaluate", folder)


def test_search_counts_moves_for_an_agent_that_learnt_to_survive(run):
    player = Player(Run(run("2048")), "final", 8, 0, search_depth=1)
    player.model.gamma = 0
    _, values = player.action_values(player.env.reset(), None)
    np.testing.assert_allclose(values[~np.isnan(values)], 1)


def test_search_plays_any_q_policy_of_2048_and_is_refused_elsewhere(run, refusal):
    folder = run("gymnasium-2048")  # which knows no masks, and alone soon repeats an illegal move
    plain, searched = (evaluate(folder, 3, search_depth=depth).episodes["return"].mean() for depth in (0, 1))
    assert searched > 500 > plain
    main(["watch", str(run("2048")), "--search-depth", "1", "--steps", "2", "-o", "search.gif"])
    assert "from 0 to 3" in refusal("evaluate", folder, "--search-depth", "9")
    assert "--rules MODULE:CLASS" in refusal("evaluate", run("ppo"), "--search-depth", "1")
