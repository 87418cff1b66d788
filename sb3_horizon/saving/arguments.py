"""The arguments of ``load`` and ``resume``, each of which takes effect or is refused."""

import difflib
import inspect
from typing import Any

# A model's attributes, where they are not named as the constructor's arguments are.
ATTRIBUTES = {"policy": "policy_class", "stats_window_size": "_stats_window_size"}
ARGUMENTS = {attribute: argument for argument, attribute in ATTRIBUTES.items()}
# SB3 or the learner saves these, but only a class that takes one as an argument reads it.
UNREAD = {"action_noise", "use_sde", "sde_sample_freq", "use_sde_at_warmup", "novelty", "explorer", "_alpha"}
# Programs that play any algorithm ask for no replay in this way, which one that has none fulfils.
NO_REPLAY: dict[str, Any] = {
    "buffer_size": 1,
    "replay_buffer_class": None,
    "replay_buffer_kwargs": {},
    "optimize_memory_usage": False,
}
# The weights hold what these stood for, and would override them or lose their meaning.
IN_THE_WEIGHTS = ("distribution", "value_rescaling", "noise_std", "v_min", "v_max", "action_bins")


def constructor_arguments(algorithm: type) -> set[str]:
    """The attributes that they set, with those of each base class that ``**kwargs`` go on to."""
    names: set[str] = set()
    for owner in algorithm.__mro__:
        if "__init__" in vars(owner):
            parameters = [*inspect.signature(vars(owner)["__init__"]).parameters.values()][1:]
            names |= {each.name for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}
            if all(each.kind != each.VAR_KEYWORD for each in parameters):
                break
    return {ATTRIBUTES.get(name, name) for name in names} - {"env", "device", "_init_setup_model"}


def read_changes(
    algorithm: Any, saved: dict[str, Any], custom_objects: dict[str, Any] | None, kwargs: dict[str, Any]
) -> dict[str, Any]:
    """The attributes to change in a saved model. As in SB3, ``kwargs`` override ``custom_objects``."""
    if not isinstance(custom_objects, dict | None):
        raise ValueError("custom_objects argument must be a dict or None")
    arguments = constructor_arguments(algorithm)
    given = dict(custom_objects or {})
    if "clip_range" not in arguments:
        given.pop("clip_range", None)  # the zoo replaces the schedules of any algorithm, in case it has them
    changes = {ATTRIBUTES.get(name, name): value for name, value in (given | kwargs).items()}
    if "buffer_size" not in arguments:
        changes = {name: value for name, value in changes.items() if name not in NO_REPLAY or value != NO_REPLAY[name]}
    if "lr_schedule" in changes:  # which is derived from the other
        changes.setdefault("learning_rate", changes.pop("lr_schedule"))
    check_names(algorithm, changes, arguments | (saved.keys() - UNREAD))

    changes |= {name: {} for name, value in changes.items() if name.endswith("_kwargs") and value is None}
    if isinstance(policy := changes.get("policy_class"), str):
        if policy not in algorithm.policy_aliases:
            raise ValueError(f"Policy {policy} unknown")
        changes["policy_class"] = algorithm.policy_aliases[policy]
    for name in IN_THE_WEIGHTS:
        # A support may still be set free, to fit itself from where it is.
        is_plain = name in saved and not isinstance(saved[name], dict)  # and no pickled class, which may be given again
        if is_plain and changes.get(name) is not None and changes[name] != saved[name]:
            raise ValueError(
                f"The saved weights were trained with {name}={saved[name]!r}, so it cannot become {changes[name]!r}. "
                "Leave it out, or train a new model."
            )
    return changes


def check_names(algorithm: type, names: Any, known: set[str]) -> None:
    for name in names:
        if name in known:
            continue
        if name in ("total_timesteps", "total_episodes"):
            advice = "A budget belongs to learn(), which adds to a run with reset_num_timesteps=False."
        elif close := difflib.get_close_matches(name, [ARGUMENTS.get(each, each) for each in known], n=1):
            advice = f"Did you mean {close[0]}?"
        else:
            advice = "Only the constructor's arguments can be changed."
        raise TypeError(f"{name} is no argument of {algorithm.__name__}, and would have no effect. {advice}")
