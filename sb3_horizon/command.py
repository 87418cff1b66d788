"""The ``sb3-horizon`` command. Each verb imports what it needs, so that help and mistakes cost no wait."""

import math
import signal
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

from sb3_horizon import __version__

EXTRAS = {"pygame": "2048", "nes_py": "mario", "gym_super_mario_bros": "mario"}
ZOO_MODULES = ("rl_zoo3", "sb3_contrib", "optuna", "pandas", "scipy", "matplotlib", "PIL", "pydantic", "rich", "yaml")
EXTRAS |= dict.fromkeys(ZOO_MODULES, "zoo") | {"ray": "ray", "minari": "minari", "h5py": "minari"}
EXTRAS |= dict.fromkeys(("minatar", "popgym", "minigrid"), "public")


def read_env_kwargs(_: click.Context, __: click.Parameter, pairs: Sequence[str]) -> dict[str, Any]:
    import yaml

    from sb3_horizon.zoo.configs import read_numbers

    try:
        return {key: read_numbers(yaml.safe_load(value)) for key, value in (pair.split("=", 1) for pair in pairs)}
    except (ValueError, yaml.YAMLError) as error:
        raise click.BadParameter("write each as KEY=VALUE, as in stages=1-2 or 'stages=[1-1, 1-2]'.") from error


seed_option = click.option("--seed", type=click.IntRange(0), help="That of the environments.  [default: 0]")
model_option = click.option("--model", type=click.Choice(["final", "best"]), default="final", show_default=True)
search_option = click.option("--search-depth", type=click.IntRange(0), help="The moves to look ahead.")
rules_option = click.option("--rules", metavar="MODULE:CLASS", help="The game's, for search. Those of 2048 are known.")
opponent_option = click.option("--opponent", metavar="RUN", help="In a game of two.  [default: random]")
env_option = click.option(
    "--env-kwarg",
    "env_kwargs",
    multiple=True,
    metavar="KEY=VALUE",
    callback=read_env_kwargs,
    help="Change the environment.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def verbs() -> None:
    """Evaluate, compare and watch RL Zoo's runs, and run studies. A RUN is a folder such as logs/hdqn/NAME_1."""


@verbs.command()
@click.argument("run")
@click.option("--episodes", "-n", type=click.IntRange(1), default=100, show_default=True)
@seed_option
@model_option
@env_option
@search_option
@rules_option
@opponent_option
@click.option(
    "--deterministic/--stochastic", default=None, help="Greedy play is the default, but for Atari and MiniGrid."
)
@click.option("--n-envs", type=click.IntRange(1), help="The environments to play at once.")
@click.option("--name", help="Write evaluation-NAME.csv instead.")
@click.option("--dataset", metavar="ID", help="Also write the episodes as a Minari dataset, such as mine/expert-v0.")
@click.option("--device", default="auto", show_default=True)
def evaluate(run: str, **options: Any) -> None:
    """Play episodes, print their statistics, and write evaluation.csv in RUN."""
    from sb3_horizon import studies

    result = studies.evaluate(run, progress_bar=sys.stderr.isatty(), **given(options))
    print_table(
        ["Measure", "Value", "95% interval"],
        ((each.name, each.value_text, each.interval_text) for each in result.measures),
    )
    click.echo(f"{result.starts} Wrote {len(result.episodes):,} episodes to {result.path}".strip())


@verbs.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option("--output", "-o", default="report.html", show_default=True)
@click.option("--evaluation", metavar="NAME", help="Read evaluation-NAME.csv instead.")
def report(runs: tuple[str, ...], output: str, evaluation: str | None) -> None:
    """Write one page that compares runs. A folder of runs stands for all of them."""
    from sb3_horizon import studies

    print_summary(studies.report(runs, output, evaluation, tell=click.echo))
    click.echo(f"Wrote {output}")


@verbs.command()
@click.argument("run")
@click.option("--output", "-o", metavar="FILE.gif", help="Record instead of opening a window.")
@click.option("--steps", type=click.IntRange(1), help="The most to show.  [default: all, or 500 in a GIF]")
@click.option("--fps", type=click.IntRange(1), help="Steps a second.")
@seed_option
@model_option
@env_option
@search_option
@rules_option
@opponent_option
def watch(run: str, output: str | None, **options: Any) -> None:
    """Show an episode, with each action's value beside the game."""
    from sb3_horizon import studies

    studies.watch(run, output, **given(options))
    if output:
        click.echo(f"Wrote {output}")


@verbs.command()
@click.argument("file", metavar="FILE.yml")
@click.option("--output", "-o", metavar="FOLDER", help="For its runs and its report.  [default: logs/studies/FILE]")
@click.option("--workers", type=click.IntRange(1), help="Runs at a time.  [default: one for each core]")
@click.option("--ray", "address", metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT, auto or local.")
@click.option("--cpus", type=click.IntRange(1), help="With --ray, the cores of each run.  [default: 1]")
@click.option("--gpus", type=click.FloatRange(0), help="With --ray, its GPUs, or its share of one.  [default: 0]")
@click.option("--dry-run", is_flag=True, help="Only list the runs.")
def study(file: str, output: str | None, workers: int | None, address: str | None, dry_run: bool, **needs: Any) -> None:
    """Train and evaluate variants over seeds, and report on them. Run it again to go on after a stop."""
    from sb3_horizon import studies

    runner = None
    if address is not None:
        from sb3_horizon.distributed.runner import RayRunner

        runner = RayRunner(address, **given(needs))
    elif given(needs):
        raise click.UsageError("--cpus and --gpus need --ray. For this machine alone, add --ray local.")
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its runs are stopped too
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, handler))
    result = studies.run_study(file, output, workers=workers, runner=runner, dry_run=dry_run, tell=click.echo)
    if dry_run:
        print_table(list(result.summary.columns.str.capitalize()), result.summary.itertuples(index=False))
    elif result.report:
        print_summary(result.summary)
        click.echo(f"Wrote {' and '.join(str(path) for path in (result.report, result.best_config) if path)}")
    if result.failures:
        raise click.ClickException(f"{len(result.failures)} of the runs failed. Run the study again to retry them.")
    if not (dry_run or result.report):
        raise click.ClickException("No run gave a result, so there is no report.")


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def print_summary(summary: Any) -> None:
    from sb3_horizon.analysis.measures import Measure

    rows = []
    for row in summary.dropna(subset="best").to_dict("records"):
        iqm, mean = Measure("", row["iqm"], row["iqm_low"], row["iqm_high"]), Measure("", row["mean"])
        training = "" if math.isnan(row["training_mean"]) else Measure("", row["training_mean"]).value_text
        scored_on = ", ".join(filter(None, (row["scored_on"], row["play"])))
        figures = iqm.value_text, iqm.interval_text, mean.value_text, training
        rows.append((row["variant"], row["seeds"], scored_on, *figures))
    print_table(["Variant", "Seeds", "Scored on", "IQM", "95% interval", "Mean", "End of training"], rows)
    for note in filter(None, summary["note"]):
        click.echo(note)


def print_table(headings: list[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    columns = (Column(name, justify="right" if i else "left", overflow="fold") for i, name in enumerate(headings))
    table = Table(*columns, box=box.SIMPLE)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200).print(table)


def how_to_install(module: str) -> str:
    if module == "gymnasium_2048":  # its pins would block other packages
        return "Run: pip install --no-deps gymnasium-2048"
    if module in EXTRAS:
        return f'In a clone of sb3-horizon, run: pip install ".[{EXTRAS[module]}]"'
    return "Install it, or add its folder to PYTHONPATH."


def main(arguments: Sequence[str] | None = None) -> None:
    sys.path.append(str(Path.cwd()))  # `python -m rl_zoo3.train` found the user's modules there
    try:
        verbs(arguments, "sb3-horizon", standalone_mode=False)
    except click.Abort:
        sys.exit(130)
    except click.ClickException as error:
        sys.exit(error.format_message())
    except ModuleNotFoundError as error:
        sys.exit(f"{error.name} is not installed. {how_to_install(str(error.name).partition('.')[0])}")
    except (ValueError, OSError, ImportError) as error:
        sys.exit(" ".join(str(error).splitlines()))
