import minari
import numpy as np
import pytest

from sb3_horizon import Rainbow
from sb3_horizon.command import main
from sb3_horizon.studies import Run, evaluate, report, run_study
from sb3_horizon.studies.players import Player

RULES = "examples.connect_four:ConnectFour"


def test_a_game_of_two_is_played_against_chance_or_a_run_with_search_or_without(run, refusal):
    folder = run("connect four")
    assert set(evaluate(folder, 20).episodes["return"]) == {-1, 1}
    assert evaluate(folder, 4, opponent=folder, search_depth=2, rules=RULES).episodes["success"].all()
    assert "opponent=" in report([folder], "report.html")["variant"][0]
    main(["watch", str(folder), "--rules", RULES, "--search-depth", "1", "--opponent", str(folder), "-o", "game.gif"])
    assert "no TwoPlayerEnv" in refusal("evaluate", run("cartpole"), "--opponent", "random")
    assert "subclass of sb3_horizon.Rules" in refusal("evaluate", folder, "--search-depth", "1", "--rules", "os:getcwd")


@pytest.mark.parametrize("name", ["cartpole", "pendulum"])
def test_evaluate_writes_a_dataset_that_the_model_takes_back(name, run, refusal, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    folder = run(name)
    table, dataset = evaluate(folder, 3, dataset="mine/play-v0").episodes, minari.load_dataset("mine/play-v0")
    np.testing.assert_allclose(sorted(each.rewards.sum() for each in dataset), sorted(table["return"]), rtol=1e-5)
    assert all(np.abs(each.observations[0]).max() <= 1 for each in dataset)  # and so not normalised
    model = Rainbow.load(Run(folder).model_path("final"), Player(Run(folder), "final", 1, 0).env)
    assert model.add_demonstrations(dataset).pretrain(2)._demonstrations.replay.size() == table["length"].sum()
    assert "exists already" in refusal("evaluate", folder, "--dataset", "mine/play-v0")


def test_a_study_runs_maskable_ppo_as_a_baseline(tmp_path):
    (tmp_path / "study.yml").write_text(
        "algo: maskable_ppo\nenv: Doors-v0\ngym_packages: [tests.studies.games]\nseeds: [1]\nevaluation_episodes: 20\n"
        "params: {n_timesteps: 16, n_steps: 16, batch_size: 16}\n"
    )
    result = run_study(tmp_path / "study.yml", tmp_path / "study")
    assert not result.failures  # Doors raises at an illegal action
    assert result.summary["scored_episodes"].tolist() == [20]
