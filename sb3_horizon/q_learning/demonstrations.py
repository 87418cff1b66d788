"""Episodes that a user gives, which are kept for good and trained on beside replay."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import maybe_transpose

from sb3_horizon.envs.masks import as_masks
from sb3_horizon.envs.spaces import OBSERVATION_KEY, find_part, parts_of
from sb3_horizon.envs.two_players import MOVER_CHANGED, plays_both_sides
from sb3_horizon.functional.masking import MASK_KEY
from sb3_horizon.q_learning.policies import QPolicy
from sb3_horizon.q_learning.storage import make_replay
from sb3_horizon.replay.batch import Batch
from sb3_horizon.replay.buffer import Replay
from sb3_horizon.replay.observations import Observations, get_rows, map_parts
from sb3_horizon.replay.sampling import Sampling
from sb3_horizon.replay.timeline import LONGEST_FITTED_SEQUENCE

TEMPERATURE = 0.02  # of the conservative loss, as a share of the largest return
FIELDS = ("observations", "actions", "rewards", "terminations", "truncations")


class Episode(NamedTuple):
    """As replay stores it. Each field has a row for each step."""

    observations: Observations
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: Observations
    terminated: np.ndarray
    episode_starts: np.ndarray
    mover_changed: np.ndarray


class Demonstrations:
    """A replay that never fills, and is drawn from uniformly."""

    def __init__(self, replay: Replay, gamma: float) -> None:
        self.replay = replay
        returns = replay.timeline.discounted_returns(replay.timeline.rewards[: replay.size()], gamma)
        self.temperature = TEMPERATURE * float(np.abs(returns).max() or 1)

    def sample(self, count: int, sampling: Sampling, share: float, weight: float) -> Batch:
        """:param share: theirs of the whole loss
        :param weight: that of the conservative loss
        """
        batch = self.replay.sample(count, sampling)
        temperature = sampling.normalization.rewards(np.array(self.temperature))
        conservatism = sampling.tensor(np.array([weight, temperature], np.float32))
        return batch._replace(weights=share * batch.weights, outcomes=None, conservatism=conservatism)


def with_episodes(old: Demonstrations | None, source: Any, model: Any) -> Demonstrations:
    """Check all the episodes, and only then add them."""
    env = model.get_env()  # a new model finds out whether it stores masks
    is_self_play = env is not None and plays_both_sides(env)
    episodes = []
    for number, fields in enumerate(_open(source)):
        try:
            episodes.append(_read(fields, model.policy, is_self_play))
        except (ValueError, TypeError) as error:
            raise ValueError(f"Episode {number}: {error} Nothing was added.") from error
    if not episodes:
        raise ValueError("There are no episodes to add. An iterator can only be read once.")

    needed = sum(len(episode.rewards) for episode in episodes) + (old.replay.size() if old else 0)
    if old is not None and needed <= old.replay.timeline.capacity:
        replay = old.replay
    else:
        least = max(LONGEST_FITTED_SEQUENCE, make_replay(model, 1).timeline.sequence_length)
        replay = make_replay(model, max(needed if old is None else 2 * needed, least), is_uniform=True)
        episodes = [*_stored(old.replay), *episodes] if old else episodes
    states = None if replay.states is None else np.zeros((1, *replay.states.shape), np.float32)
    for episode in episodes:
        for step in range(len(episode.rewards)):
            row = {name: get_rows(field, slice(step, step + 1)) for name, field in episode._asdict().items()}
            replay.append(**row, states=states)
    if model.sequence_length == "auto":
        replay.timeline.fit_sequences()
    return Demonstrations(replay, model.gamma)


def _stored(replay: Replay) -> Iterator[Episode]:
    """All its steps, which lie in their order."""
    slots, timeline = np.arange(replay.size()), replay.timeline
    before, after = (map_parts(lambda store: store.read(2 * slots + i), replay.observations) for i in (0, 1))  # noqa: B023
    steps = timeline.terminated[slots], timeline.offsets[slots] == 0, timeline.mover_changed[slots]
    yield Episode(before, replay.actions[slots], timeline.rewards[slots], after, *steps)


def _open(source: Any) -> Iterator[Mapping[str, Any]]:
    if isinstance(source, str):
        import minari

        source = minari.load_dataset(source, download=False)
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise ValueError(
            "Demonstrations are a Minari dataset, its id, or a list of episodes. Put a single one in a list."
        )
    return (each if isinstance(each, Mapping) else getattr(each, "__dict__", {}) for each in source)


def _read(fields: Mapping[str, Any], policy: QPolicy, is_self_play: bool) -> Episode:
    if missing := [name for name in FIELDS if fields.get(name) is None]:
        raise ValueError(f"it has no {', '.join(missing)}.")
    if not (n_steps := len(fields["rewards"])):
        raise ValueError("it has no steps.")
    rewards, terminated, truncated = (_checked(name, fields[name], (n_steps,)) for name in FIELDS[2:])
    _refuse((terminated + truncated)[:-1] != 0, "the episode ends, but more steps follow")
    infos = _by_key(fields.get("infos") or {})
    observations = _observations(_by_key(fields["observations"]), infos.get(MASK_KEY), policy, n_steps + 1)
    before, after = get_rows(observations, slice(-1)), get_rows(observations, slice(1, None))

    space: Any = policy.action_space
    actions = _checked("actions", fields["actions"], (n_steps, *space.shape))
    _refuse(_is_outside(actions, space), f"the action is not in {space}")
    choices, mover_changed = policy.actions.encode(actions), np.zeros(n_steps, bool)
    _refuse(~policy.is_legal(before, choices), "the action is illegal")
    if is_self_play:
        if MOVER_CHANGED not in infos:
            raise ValueError(f"its infos have no {MOVER_CHANGED!r}, which a game of two players needs.")
        mover_changed = _checked(MOVER_CHANGED, infos[MOVER_CHANGED][-n_steps:], (n_steps,)) != 0
    return Episode(before, choices, rewards, after, terminated != 0, np.arange(n_steps) == 0, mover_changed)


def _by_key(steps: Any) -> Any:
    """Minari has a dict of arrays. A loop over an environment gives a list of dicts or of tuples."""
    if not isinstance(steps, list) or not steps:
        return steps
    if isinstance(steps[-1], Mapping):
        return {key: _by_key([each[key] for each in steps if key in each]) for key in steps[-1]}
    return tuple(_by_key(list(part)) for part in zip(*steps, strict=True)) if isinstance(steps[0], tuple) else steps


def _observations(given: Any, masks: Any, policy: QPolicy, count: int) -> Observations:
    parts, is_dict = {}, isinstance(policy.observation_space, spaces.Dict) or isinstance(given, dict)
    for key, space in parts_of(policy.observation_space).items():
        if (part := find_part(given, key) if is_dict else given) is None:
            raise ValueError(f"its observations have no {key!r}.")
        name = f"observations[{key!r}]" if is_dict else "observations"
        parts[key] = _checked(name, maybe_transpose(_as_array(name, part), space), (count, *space.shape))
        if not isinstance(space, spaces.Box):  # whose bounds are often only a guess
            _refuse(_is_outside(parts[key], space), f"the observation is not in {space}")
    if policy.needs_masks:
        masks = given.get(MASK_KEY, masks) if isinstance(given, dict) else masks
        masks = np.ones((count, policy.mask_size)) if masks is None else as_masks(masks, policy.action_space)
        parts[MASK_KEY] = _checked("action masks", masks, (count, policy.mask_size))
    return parts if isinstance(policy.stored_space, spaces.Dict) else parts[OBSERVATION_KEY]


def _as_array(name: str, values: Any) -> np.ndarray:
    if isinstance(values, list) and values:
        shapes = list(map(np.shape, values))
        _refuse(np.array([each != shapes[0] for each in shapes]), f"{name} change their shape from {shapes[0]}")
    return np.asarray(values)


def _checked(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = _as_array(name, values)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{name} are not numbers, but {array.dtype}.")
    if array.squeeze().shape != np.empty(shape, "V0").squeeze().shape:
        hint = " There is one more observation than there are steps." if name.startswith("observations") else ""
        raise ValueError(f"{name} have shape {array.shape}, where {shape} is needed.{hint}")
    array = array.reshape(shape)
    _refuse(~np.isfinite(array), f"{name} are not finite")
    return array


def _is_outside(values: np.ndarray, space: Any) -> np.ndarray:
    if isinstance(space, spaces.Box):
        return ~np.isclose(values, values.clip(space.low, space.high), atol=1e-6)
    counts = 2 if isinstance(space, spaces.MultiBinary) else getattr(space, "nvec", None)
    indices = values.astype(float) - getattr(space, "start", 0)
    return (indices < 0) | (indices >= (space.n if counts is None else counts)) | (indices % 1 != 0)


def _refuse(is_bad: np.ndarray, problem: str) -> None:
    """:param is_bad: (steps, ...)"""
    if is_bad.any():
        raise ValueError(f"at step {np.argwhere(is_bad)[0, 0]}, {problem}.")
