"""The names of stages, and which of them an environment plays."""

from collections.abc import Iterable

Stages = str | Iterable[str]
LEVELS_PER_WORLD = 4
STAGES = tuple(f"{world}-{level}" for world in range(1, 9) for level in range(1, LEVELS_PER_WORLD + 1))
WHOLE_GAME = "game"


def check_stage(stage: object) -> str:
    if stage not in STAGES:
        raise ValueError(f'There is no stage {stage!r}. Stages are strings from "1-1" to "8-4".')
    return str(stage)


def read_stages(stages: Stages | None) -> list[str]:
    """Sorted, so that a set gives the same draws for the same seed."""
    if isinstance(stages, str):
        return list(STAGES) if stages == "all" else [check_stage(stages)]
    if isinstance(stages, Iterable):
        return sorted(map(check_stage, stages))
    return [] if stages is None else [check_stage(stages)]  # 1-1 without quotes is 0


def choose_stages(stages: Stages, held_out: Stages | None, play_held_out: bool) -> list[str]:
    """The stages that episodes are drawn from, or ``[WHOLE_GAME]``."""
    kept_back = read_stages(held_out)
    if isinstance(stages, str) and stages == WHOLE_GAME:
        if kept_back:
            raise ValueError('The whole game cannot hold stages out. Use stages="all" for random ones.')
        chosen = [WHOLE_GAME]
    else:
        chosen = [stage for stage in read_stages(stages) if stage not in kept_back]
    chosen = kept_back if play_held_out else chosen
    if not chosen:
        raise ValueError(f"No stage is left to play, with {stages=}, {held_out=} and {play_held_out=}.")
    return chosen
