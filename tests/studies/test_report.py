import html
import json
import re
import tracemalloc
from itertools import combinations
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from sb3_horizon.analysis import charts
from sb3_horizon.analysis.measures import mean_of, over_runs, share_of
from sb3_horizon.command import main
from sb3_horizon.studies import Run, evaluate, report
from sb3_horizon.studies.logs import read_log
from sb3_horizon.studies.report import Entry, _charts, _read


def titles(page):
    return re.findall("<h3>(.*)</h3>", Path(page).read_text())


def reseeded(folder, seed):
    path = next(folder.glob("*/args.yml"))
    path.write_text(path.read_text().replace("- seed\n    - 0", f"- seed\n    - {seed}"))
    return folder


def test_each_game_has_its_charts_in_one_page_and_as_files(run):
    for name in ("2048", "mario"):
        evaluate(run(name), 4)
    run("ppo")
    main(["report", "my logs", "--output", "out/my report.html"])
    page = Path("out/my report.html").read_text()
    expected = {"Learning curves", "Largest tile by episode", "Largest tiles", "Moves", "Best final board"}
    assert {*expected, "Predicted and real returns", "Flags reached", "Deaths along the stage"} <= set(
        titles("out/my report.html")
    )
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert len(list(Path("out/my report_files").glob("*.png"))) == page.count("<img")
    runs = pd.read_csv("out/my report_files/runs.csv").set_index("variant")
    game = Run("my logs/hdqn/sb3_horizon-2048-v0_1")
    figures = runs.loc[game.name, ["seed", "episodes", "Best score"]].tolist()
    assert (len(runs), figures) == (3, [0, len(game.log()), game.evaluation()["return"].max()])


def test_seeds_are_grouped_and_scored_on_evaluations_only_if_all_have_them(run):
    first, second, other = (
        run("cartpole"),
        reseeded(run("cartpole", "CartPole-v1_2"), 1),
        run("cartpole", "CartPole-v1_3"),
    )
    config = other / "CartPole-v1/config.yml"
    config.write_text(config.read_text().replace("- 32", "- 64"))
    returns = [evaluate(folder, 8, seed=seed).episodes["return"] for seed, folder in enumerate((first, other))]
    table = report("my logs", "report.html")
    assert table[["variant", "seeds", "scored_on"]].to_numpy().tolist() == [
        ["rainbow/CartPole-v1_1 (+1)", 2, "training"],
        ["rainbow/CartPole-v1_3", 1, "evaluation"],
    ]
    assert table["mean"][1] == pytest.approx(returns[1].mean())
    assert report([first, second, first], "report.html")["seeds"].tolist() == [2]


@pytest.mark.parametrize("name", ['<img src=x onerror="a()">', "=1+1", "$\\frac{$", "_hidden", "[red]é{{ 1 }}"])
def test_a_runs_name_stays_text(run, name, capsys):
    folder = run("ppo")
    folder = folder.parent.rename(folder.parent.with_name(name)) / folder.name
    evaluate(folder, 2)
    main(["report", str(folder)])
    page = Path("report.html").read_text()
    assert name in html.unescape(page)
    assert "<img src=x" not in page
    assert name in capsys.readouterr().out
    assert pd.read_csv("report_files/summary.csv")["variant"][0].startswith(f"'{name}")
    assert pd.read_csv(folder / "evaluation.csv")["run"][0].startswith(f"'{name}")


def monitor_file(path, start, rows, end="\n"):
    path.write_text(f"#{json.dumps({'t_start': start})}\nr,l,t\n{rows}".replace("\n", end), newline="")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_logs_are_merged_without_the_pause_before_a_resume_or_a_line_that_was_cut(tmp_path, end):
    monitor_file(tmp_path / "0.1.monitor.csv", 100, "1,10,1\n3,30,5\n", end)
    monitor_file(tmp_path / "1.1.monitor.csv", 101, "2,20,1\n9,9,9", end)
    monitor_file(tmp_path / "0.monitor.csv", 9000, "4,40,2\n\0\0\0\n", end)
    monitor_file(tmp_path / "1.monitor.csv", 9000, "", end)
    (tmp_path / "2.monitor.csv").write_text('#{"t_st')
    log = read_log(tmp_path)
    assert log[["return", "steps", "seconds", "episodes"]].to_numpy().tolist() == [
        [1, 10, 1, 1],
        [2, 30, 2, 2],
        [3, 60, 5, 3],
        [4, 100, 7, 4],
    ]


@pytest.mark.parametrize("rows", ["", "5,5,1\n"])
def test_a_run_that_has_only_just_begun_is_reported(run, rows):
    folder = run("sac")
    (folder / "Pendulum-v1.zip").unlink()
    monitor_file(folder / "0.monitor.csv", 0, rows)
    main(["report", str(folder)])
    assert titles("report.html") == ["Learning curves"] * bool(rows)


@pytest.mark.parametrize("name", ["2048", "mario"])
@pytest.mark.parametrize("n_groups", [1, 9])
def test_every_axis_is_labelled_and_no_text_overlaps_or_leaves_its_figure(run, name, n_groups):
    folder = run(name)
    evaluate(folder, 4)
    groups = [_read(Entry(f"{'a long name ' * 6}{i}", [Run(folder)])) for i in range(n_groups)]
    with matplotlib.rc_context(charts.STYLE):
        for chart in _charts(Run(folder).task, groups, {group.name: mean_of("", [1, 2]) for group in groups}):
            FigureCanvasAgg(chart.figure).draw()
            texts = [text for legend in chart.figure.legends for text in legend.findobj(Text)]
            for axes in chart.figure.axes:
                for axis in (axes.xaxis, axes.yaxis):
                    low, high = sorted(axis.get_view_interval())
                    ticks = [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
                    ticks = [tick for tick in ticks if tick.get_visible()]
                    assert axis.get_label_text() or not ticks, chart.title
                    texts += [*ticks, axis.label]
                texts += [*axes.texts, axes.title]
            boxes = [text.get_window_extent() for text in texts if text.get_text()]
            assert not any(first.overlaps(second) for first, second in combinations(boxes, 2)), chart.title
            assert all(chart.figure.bbox.padded(1).contains(*corner) for box in boxes for corner in box.corners()), (
                chart.title
            )


CLEAN = [[1, 10, 1], [2, 20, 2], [3, 30, 3]]


@pytest.mark.parametrize(
    ("heading", "extra"),
    [
        ("length,return,seconds,steps,episodes", "7,7,7,7,7"),
        ("r,l,t", "7,7,7"),
        ("board,name", '"[[1 2]\n7,7,7,7,7\n [3 4]]","say ""a"", b"'),
    ],
)
def test_extra_columns_change_no_episode(tmp_path, heading, extra):
    rows = "".join(f"{n},{10 * n},{n},{extra}\n" for n in (1, 2, 3))
    (tmp_path / "0.monitor.csv").write_text(f'#{{"t_start": 5}}\nr,l,t,{heading}\n{rows}')
    log = read_log(tmp_path)
    assert log[["return", "length", "seconds"]].to_numpy().tolist() == CLEAN
    assert log["steps"].tolist() == [10, 30, 60]


@pytest.mark.parametrize("damage", [b'7,"7', b"7,7", b"7,7,7,7,7", b"\xff\xfe", b"r,l,t", b"inf,7,7", b"7,7\0\0"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_damaged_row_costs_no_other(tmp_path, damage, place):
    rows = [b"1,10,1", b"2,20,2", b"3,30,3"]
    rows.insert(place, damage)
    (tmp_path / "0.monitor.csv").write_bytes(b"\n".join([b'#{"t_start": 5}', b"r,l,t", *rows, b""]))
    with pytest.warns(UserWarning, match="1 lines that are no whole episodes"):
        assert read_log(tmp_path)[["return", "length", "seconds"]].to_numpy().tolist() == CLEAN


@pytest.mark.parametrize(
    "file", ["CartPole-v1/args.yml", "CartPole-v1/config.yml", "0.monitor.csv", "evaluation.csv", "evaluation.npz"]
)
def test_an_unreadable_run_is_named_and_the_others_are_reported(run, file, capsys, refusal):
    run("ppo")
    evaluate(broken := run("cartpole"), 2)
    (broken / file).write_text("[a;b\n1;2\n3;4\n")
    main(["report", "my logs"])
    assert pd.read_csv("report_files/summary.csv")["variant"].tolist() == ["ppo/CartPole-v1_1"]
    for text in (capsys.readouterr().out, Path("report.html").read_text()):
        assert f"{Path('rainbow', 'CartPole-v1_1')} cannot be read" in text
    assert "cannot be read" in refusal("report", broken)


def test_a_gap_between_greedy_play_and_training_is_shown(run, capsys):
    monitor_file((folder := run("ppo")) / "0.monitor.csv", 0, "5000,5000,99\n")
    for log in folder.glob("[1-9]*.monitor.csv"):
        log.unlink()
    for deterministic, play in ((None, "greedy"), (False, "sampled")):
        evaluate(folder, 2, deterministic=deterministic)
        main(["report", str(folder)])
        row = pd.read_csv("report_files/summary.csv").iloc[0]
        assert (row["play"], row["training_mean"]) == (play, 5000)
        for text in (capsys.readouterr().out, Path("report.html").read_text()):
            assert ("its training ended near 5,000" in text) == (play == "greedy")


def test_the_bootstrap_of_many_long_runs_takes_little_memory():
    runs = list(np.random.default_rng(0).normal(size=(20, 10_000)))
    tracemalloc.start()
    over_runs(runs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5_000_000


def test_intervals_are_the_textbook_ones():
    mean, share = mean_of("", [1, 2, 3, 4]), share_of("", [True] * 10)
    assert (mean.value, mean.low, mean.high) == pytest.approx((2.5, 0.4457, 4.5543), abs=1e-4)
    assert (share.value, share.low, share.high) == pytest.approx((1, 0.7225, 1), abs=1e-4)


def test_the_iqm_ignores_the_tails_and_its_interval_covers_the_luck_of_seeds():
    iqm, mean = over_runs([np.array([0, 1, 2, 3, 4, 5, 6, 1000.0])])
    assert (iqm.value, mean.value) == (3.5, 127.625)
    iqm, mean = over_runs([np.zeros(100), np.full(10, 10.0)])
    assert (iqm.value, mean.value, mean.high) == (5, 5, pytest.approx(mean_of("", [0, 10]).high, rel=0.05))


def test_one_long_runs_interval_is_that_of_its_episodes():
    returns = np.random.default_rng(0).normal(size=20_000)
    assert over_runs([returns])[1].high - returns.mean() == pytest.approx(1.96 / 20_000**0.5, rel=0.1)


def test_unfinished_runs_repeated_seeds_and_unlike_evaluations_are_kept_apart(run, refusal):
    folders = [reseeded(run("ppo", f"CartPole-v1_{i}"), seed) for i, seed in enumerate([1, 2, 2, 3, 4], start=1)]
    (folders[3] / "CartPole-v1.zip").unlink()
    evaluate(folders[4], 2, env_kwargs={"max_episode_steps": 5})
    names = [name.removeprefix("ppo/CartPole-v1_") for name in report("my logs", "report.html")["variant"]]
    assert names == ["1 (+1)", "3", "4 (unfinished)", "5 (max_episode_steps=5)"]
    assert "No run has an evaluation named 'typo'" in refusal("report", "my logs", "--evaluation", "typo")
