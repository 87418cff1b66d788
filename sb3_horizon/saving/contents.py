"""What is in a saved model, and which of it this Python can use."""

import base64
import io
import json
import re
from numbers import Real
from typing import Any
from zipfile import ZipFile

import torch as th

from sb3_horizon.saving import pickles
from sb3_horizon.saving.arguments import ARGUMENTS
from sb3_horizon.saving.files import Target, check_format, reading

STAMP = "_sb3_horizon"  # the entry of SB3's data that holds the format
PICKLE = ":serialized:"  # the key under which SB3 keeps an attribute that is not JSON
SYSTEM_INFO = "system_info.txt"
NETWORK = ("policy_class", "policy_kwargs", "observation_space", "action_space")  # without which nothing plays
OPTIMIZER = ("optimizer_class", "optimizer_kwargs")  # the policy's arguments that only training needs


class IdleOptimizer(th.optim.Optimizer):
    """Keeps the saved state of an optimiser whose class is missing."""

    def __init__(self, parameters: Any, **options: Any) -> None:
        super().__init__(parameters, options)


class SavedModel:
    """A model's file, read once and checked. Nothing is unpickled until :meth:`attributes`."""

    def __init__(self, source: Target) -> None:
        with reading(source, "zip", "model") as archive:
            names = archive.namelist()
            self.data = json.loads(archive.read("data")) if "data" in names else {}
            check_format(self.data.get(STAMP, {}).get("format"), source, "model")
            # Reading them whole checks their checksums, which torch would skip.
            self._members = {name: archive.read(name) for name in names if name.endswith(".pth") or name == SYSTEM_INFO}
        version = re.search(rb"Python: (\d+\.\d+)", self._members.get(SYSTEM_INFO, b""))
        self.python = version[1].decode() if version else None
        self.family = self.data[STAMP]["family"]
        self.missing: dict[str, str] = self.data.pop("_missing", {})  # why each attribute is
        self.data.pop("lr_schedule", None)  # which is derived

    def attributes(self, changes: dict[str, Any]) -> dict[str, Any]:
        """The saved ones with those changes. Any that cannot be restored are left out, and noted in ``missing``."""
        self.missing = {name: reason for name, reason in self.missing.items() if name not in changes}
        attributes: dict[str, Any] = {}
        for name in self.data:
            if name not in changes:
                attributes |= self.restore(name)
        if needed := [name for name in NETWORK if name in self.missing and name not in attributes]:
            raise ValueError(f"The network cannot be built. {explain({name: self.missing[name] for name in needed})}")
        return attributes | changes

    def restore(self, name: str) -> dict[str, Any]:
        """That attribute by its name, or nothing."""
        entry = self.data[name]
        if not (isinstance(entry, dict) and PICKLE in entry):
            return {name: entry}
        foreign = f"holds code that Python {self.python or 'of another version'} pickled, which this one cannot run"
        try:
            value = pickles.loads(base64.b64decode(entry[PICKLE]), self.python)
            if not pickles.holds_foreign_code(value, self.python):
                return {name: value}
        except Exception as error:  # a pickle may raise anything
            is_foreign = isinstance(error, pickles.ForeignCodeError)
            self.missing[name] = foreign if is_foreign else f"could not be unpickled ({error!r})"
            return {}
        self.missing[name] = foreign
        if name == "policy_kwargs":
            rest = {key: part for key, part in value.items() if key not in OPTIMIZER}
            if not pickles.holds_foreign_code(rest, self.python):
                return {name: rest | {"optimizer_class": IdleOptimizer}}
        return {}

    def check_policy_kwargs(self, given: dict[str, Any]) -> None:
        """As in SB3, the argument has to equal the saved one, unless it stands in for one that is missing."""
        stored = self.restore("policy_kwargs").get("policy_kwargs")
        if "policy_kwargs" not in self.missing and stored != given:
            raise ValueError(
                f"The specified policy kwargs do not equal the stored policy kwargs. Stored: {stored}, specified: "
                f"{given}. To replace them all the same, pass them in custom_objects."
            )

    def differs(self, name: str, value: Any) -> bool:
        """Whether a value may be another than the saved one."""
        return not isinstance(value, str | Real | None) or self.data.get(name) != value

    def without_pickles(self, names: Any) -> io.BytesIO:
        """A file for SB3's ``load``, which is given the attributes of these names as ``custom_objects``."""
        with ZipFile(file := io.BytesIO(), "w") as archive:
            for name, contents in (self._members | {"data": json.dumps(dict.fromkeys(names))}).items():
                archive.writestr(name, contents)
        return file


def explain(missing: dict[str, str]) -> str:
    names = [ARGUMENTS.get(name, name) for name in missing]
    causes = " ".join(f"The saved {name} {reason}." for name, reason in zip(names, missing.values(), strict=True))
    return f"{causes} Pass {', '.join(f'{name}=...' for name in names)} to load() or resume(), or in custom_objects."
