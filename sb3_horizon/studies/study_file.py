"""What a study file may say. docs/studies.md describes each key."""

from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
import yaml
from pydantic import Field, NonNegativeInt, PositiveInt

from sb3_horizon.studies.text import did_you_mean
from sb3_horizon.zoo.configs import find_config, read_numbers

MOST_SEEDS = 1000
Params = dict[str, Any]


class Section(pydantic.BaseModel, extra="forbid"):
    @pydantic.model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        for key in given.keys() - cls.model_fields.keys():
            otherwise = f"The keys are {', '.join(cls.model_fields)}. An algorithm's arguments go under 'params'."
            raise ValueError(f"There is no key {key!r}.{did_you_mean(key, cls.model_fields, otherwise)}")
        return {key: value for key, value in given.items() if value is not None}


class Variant(Section):
    """What to train. In a named variant, each key that is given changes the study's own."""

    algo: str | None = None
    env: str | None = None
    conf_file: str | None = None
    params: Params = Field(default_factory=dict)
    env_kwargs: Params = Field(default_factory=dict)
    evaluation_episodes: NonNegativeInt = 100
    deterministic: bool | None = None

    def changed(self, other: "Variant") -> "Variant":
        scoring = other if "evaluation_episodes" in other.model_fields_set else self
        return Variant(
            algo=other.algo or self.algo,
            env=other.env or self.env,
            conf_file=other.conf_file or self.conf_file,
            params=self.params | other.params,
            env_kwargs=self.env_kwargs | other.env_kwargs,
            evaluation_episodes=scoring.evaluation_episodes,
            deterministic=self.deterministic if other.deterministic is None else other.deterministic,
        )


class Transfer(Section):
    env_kwargs: Params
    fine_tune: Params | None = None


class Range(Section):
    low: float
    high: float
    log: bool = False

    @pydantic.model_validator(mode="after")
    def _check_order(self) -> "Range":
        if not self.low <= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be at most high, and above 0 on a log scale.")
        return self


class Search(Section):
    ranges: dict[str, Annotated[list[Any], Field(min_length=1)] | Range]
    trials: PositiveInt = 20
    params: Params = Field(default_factory=dict)
    score: Literal["return", "length", "largest_tile", "flag"] = "return"
    last_episodes: PositiveInt = 50


class StudyFile(Variant):
    seeds: Annotated[list[NonNegativeInt], Field(min_length=1, max_length=MOST_SEEDS)] = Field([1, 2, 3])
    gym_packages: list[str] = Field(default_factory=list)
    variants: dict[str, Variant] = Field(default_factory=dict)
    add: dict[str, Params] = Field(default_factory=dict)
    cumulative: bool = False
    leave_out: dict[str, Params] = Field(default_factory=dict)
    transfer: dict[str, Transfer] = Field(default_factory=dict)
    coordinate_descent: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    optuna: Search | None = None

    @property
    def is_search(self) -> bool:
        return bool(self.optuna or self.coordinate_descent)

    @pydantic.field_validator("seeds", mode="before")
    @classmethod
    def _list_seeds(cls, seeds: Any) -> Any:
        if not isinstance(seeds, list):
            raise ValueError("Give a list, such as [1, 2, 3].")
        return list(dict.fromkeys(seeds))

    @pydantic.model_validator(mode="after")
    def _check_design(self) -> "StudyFile":
        comparing = self.variants or self.add or self.leave_out or self.transfer
        if sum(map(bool, (comparing, self.coordinate_descent, self.optuna))) > 1:
            raise ValueError("coordinate_descent and optuna each need a study file of their own.")
        is_scored = all(each.evaluation_episodes for each in (self, *self.variants.values()))
        if not is_scored and (self.coordinate_descent or self.transfer):
            raise ValueError("coordinate_descent and transfer need evaluation_episodes above 0.")
        return self


class Loader(yaml.SafeLoader):
    """Keeps keys as they were typed, so that ``no`` and ``0.10`` are names, and refuses one that is typed twice."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                key.tag = "tag:yaml.org,2002:str"
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_study(path: str | Path) -> StudyFile:
    """Read and check a study file. Its ``conf_file`` paths are looked for beside it first."""
    path = Path(find_config(str(path), "study_files"))
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.{did_you_mean(path, map(str, path.parent.glob('*.y*ml')))}")
    try:
        study = StudyFile.model_validate(read_numbers(yaml.load(path.read_bytes(), Loader)))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(
            f"{path}{line}: {error.problem}. Indent with spaces, and quote names that hold : or #."
        ) from error
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not text in UTF-8. Save it in that encoding.") from error
    except pydantic.ValidationError as error:
        problem = error.errors()[-1]
        place = " > ".join(str(key) for key in problem["loc"] if "[" not in str(key))
        raise ValueError(
            f"{path}{', ' * bool(place)}{place}: {problem['msg'].removeprefix('Value error, ')}"
        ) from error
    for variant in (study, *study.variants.values()):
        if variant.conf_file and (path.parent / variant.conf_file).is_file():
            variant.conf_file = str(path.parent / variant.conf_file)
    return study
