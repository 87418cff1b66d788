"""Watching a run's model play, with what it makes of each action."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from stable_baselines3.common.monitor import Monitor

from sb3_horizon.analysis.charts import COLOURS
from sb3_horizon.checks import check_number
from sb3_horizon.saving.files import replacing
from sb3_horizon.search import Rules
from sb3_horizon.studies.evaluation import SEED
from sb3_horizon.studies.players import Player
from sb3_horizon.studies.runs import Run

PANEL_WIDTH, MIN_HEIGHT, MARGIN, LINE, NAME_WIDTH, NUMBER_WIDTH = 300, 420, 12, 28, 84, 70
GIF_STEPS, MOST_GIF_STEPS, FASTEST_GIF = 500, 5000, 50  # a GIF is built in memory, and browsers slow faster ones down


def watch(
    run: str | Path | Run,
    output: str | Path | None = None,
    *,
    steps: int | None = None,
    seed: int = SEED,
    model: str = "final",
    env_kwargs: dict[str, Any] | None = None,
    fps: int | None = None,
    search_depth: int = 0,
    rules: Rules | str | None = None,
    opponent: Any = None,
) -> None:
    """Show one episode in a window, or record it. See :func:`evaluate` for the other arguments.

    :param output: a GIF to write instead
    :param steps: the most to show. A GIF has 500 by default, and at most 5,000.
    :param fps: the steps a second. By default they are the environment's.
    """
    run = Run(run)
    if output is not None:
        if Path(output).suffix.lower() != ".gif":
            raise ValueError(f"The output is a GIF, so its name has to end in .gif, unlike {output}")
        steps = check_number("steps", steps or GIF_STEPS, 1, MOST_GIF_STEPS, is_count=True)
    with ExitStack() as stack:

        def start(changes: dict[str, Any]) -> tuple[Player, Image.Image, Iterator[Image.Image]]:
            player = Player(
                run, model, 1, seed, (env_kwargs or {}) | changes, None, "auto", search_depth, rules, opponent
            )
            stack.callback(player.env.close)
            frames = islice(_frames(player, run.task.action_names, draws=bool(changes)), steps)
            return player, next(frames), frames

        try:
            player, first, frames = start({"render_mode": "rgb_array"})
        except Exception as error:  # environments refuse a mode in many ways, and any other error comes again
            player, first, frames = start({})
            warnings.warn(f"{run.env_id} draws no picture, so only the values are shown: {error!r}", stacklevel=2)
        rate: Any = fps or player.env.metadata.get("render_fps") or 30
        if output is None:
            _show(chain([first], frames), run.name, rate)
        else:
            with replacing(output, "gif") as file:
                first.save(
                    file, "GIF", save_all=True, append_images=frames, duration=1000 / min(rate, FASTEST_GIF), loop=0
                )


def _frames(player: Player, names: Sequence[str], draws: bool) -> Iterator[Image.Image]:
    env, font = player.env, ImageFont.load_default(15)
    if not names and env.has_attr("get_action_meanings"):  # Atari
        names = env.env_method("get_action_meanings")[0]
    observations, state, starts, total, is_over = env.reset(), None, np.ones(1, bool), 0.0, False
    while not is_over:
        picture = _picture(env.get_images()[0]) if draws else Image.new("RGB", (0, 0))
        values = player.action_values(observations, state)
        actions, state = player.predict(observations, state, starts)
        chosen = actions[0] if values is None else actions[0] - getattr(env.action_space, "start", 0)
        yield _with_panel(picture, font, total, values, names, chosen)
        observations, rewards, starts, infos = env.step(actions)
        state = None if starts[0] else state
        total, is_over = total + rewards[0], "episode" in infos[0]
        if env.env_is_wrapped(Monitor)[0]:  # which has the rewards from before any clipping
            total = sum(env.get_attr("rewards")[0])


def _picture(pixels: Any) -> Image.Image:
    """From colour or grey pixels, as bytes or as shares of 1."""
    if np.ndim(pixels) < 2:
        raise ValueError(f"render() gave {type(pixels).__name__} for render_mode='rgb_array'.")
    pixels = np.asarray(pixels)
    if pixels.dtype.kind in "fb" and pixels.max() <= 1:
        pixels = 255 * pixels
    is_grey = pixels.ndim == 3 and pixels.shape[2] == 1
    picture = Image.fromarray((pixels[..., 0] if is_grey else pixels).astype(np.uint8)).convert("RGB")
    scale = -(-MIN_HEIGHT // picture.height) if picture.height < MIN_HEIGHT * 3 // 4 else 1
    return picture.resize((scale * picture.width, scale * picture.height), Image.Resampling.NEAREST)


def _with_panel(
    picture: Image.Image,
    font: Any,
    total: float,
    values: tuple[str, np.ndarray] | None,
    names: Sequence[str],
    chosen: Any,
) -> Image.Image:
    # A model without values, such as one for continuous actions, shows its action instead.
    heading, numbers = ("Action", np.ravel(chosen)) if values is None else (values[0], values[1][0])
    frame = Image.new("RGB", (picture.width + PANEL_WIDTH, max(picture.height, (len(numbers) + 3) * LINE)), "white")
    frame.paste(picture)
    draw, left = ImageDraw.Draw(frame), picture.width + MARGIN
    draw.text((left, MARGIN), f"Return {total:,.6g}", "black", font)
    draw.text((frame.width - MARGIN, MARGIN + LINE), heading, "black", font, anchor="ra")
    low, high = np.nanmin(numbers), np.nanmax(numbers)  # bars span these, since values lie close together
    room = PANEL_WIDTH - 2 * MARGIN - NAME_WIDTH - NUMBER_WIDTH
    for action, number in enumerate(numbers):
        top = MARGIN + (action + 2) * LINE
        draw.text((left, top), names[action] if action < len(names) else str(action), "black", font)
        draw.text(
            (frame.width - MARGIN, top), "illegal" if np.isnan(number) else f"{number:,.5g}", "black", font, anchor="ra"
        )
        if not np.isnan(number):
            length = room * (0.1 + 0.9 * (number - low) / (high - low) if high > low else 1)
            colour = COLOURS[1] if values is not None and action == chosen else COLOURS[0]
            draw.rectangle((left + NAME_WIDTH, top + 2, left + NAME_WIDTH + length, top + 17), colour)
    return frame


def _show(frames: Iterator[Image.Image], title: str, fps: int) -> None:
    import pygame

    from sb3_horizon.games.window import Window

    with closing(Window(title)) as window:
        for frame in frames:
            window.show(np.asarray(frame), fps)
            if pygame.display.get_driver() in ("dummy", "offscreen") and "SDL_VIDEODRIVER" not in os.environ:
                raise OSError("There is no screen to open a window on. Record a GIF instead: --output play.gif")
            if pygame.event.get(pygame.QUIT):
                return
