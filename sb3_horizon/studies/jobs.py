"""One run of a study: all that decides its result, and so where that is kept."""

import hashlib
import inspect
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import yaml
from rl_zoo3.utils import ALGOS

from sb3_horizon import __version__
from sb3_horizon.studies.managers import quiet_manager
from sb3_horizon.studies.own_code import digest_own_code
from sb3_horizon.studies.study_file import Variant
from sb3_horizon.studies.text import did_you_mean

ZOO_KEYS = (
    *("n_timesteps", "n_envs", "policy", "env_kwargs", "env_wrapper", "vec_env", "vec_env_wrapper", "monitor_kwargs"),
    *("callback", "normalize", "frame_stack", "noise_type", "noise_std", "noise_std_final"),
)
SET_BY_ZOO = {"env", "seed", "verbose", "device", "tensorboard_log", "_init_setup_model"}


@dataclass(frozen=True)
class Job:
    """:param config: the whole entry of a zoo config
    :param source: the job whose model this one fine-tunes
    :param code: the digests of the user's own modules that it runs, as they were when the study began
    """

    algo: str
    env: str
    config: dict[str, Any]
    seed: int
    gym_packages: list[str]
    source: "Job | None" = None
    code: dict[str, str] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        """Changes with anything that the run depends on, so that a changed variant never gets an old result."""
        parts = [
            __version__,
            self.algo,
            self.env,
            self.config,
            self.seed,
            self.gym_packages,
            self.source and self.source.key,
            *sorted(self.code.items()),
        ]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]

    def changed_modules(self) -> list[str]:
        """Those that have been edited since the study began."""
        now = digest_own_code(self.env, self.config, self.gym_packages)
        return [name for name, digest in now.items() if self.code.get(name) != digest]

    def folder(self, output: Path) -> Path:
        return output / "runs" / self.key

    def run_folder(self, output: Path) -> Path:
        """Where the zoo puts it."""
        return self.folder(output) / self.algo / f"{self.env.replace('/', '-')}_1"

    def takes_whole_numbers(self, key: str) -> bool:
        parameter = inspect.signature(ALGOS[self.algo]).parameters.get(key)
        kinds = str(parameter.annotation) if parameter else "int" * (key in ("n_timesteps", "n_envs", "frame_stack"))
        return "int" in kinds and "float" not in kinds

    def check_environment(self, env_kwargs: dict[str, Any]) -> None:
        try:
            gym.make(self.env, **self.config.get("env_kwargs", {}) | env_kwargs).close()
        except TypeError as error:
            raise ValueError(f"{self.env} refuses its env_kwargs: {error}") from error

    def with_params(self, params: dict[str, Any], env_kwargs: dict[str, Any] | None = None) -> "Job":
        known = {*ZOO_KEYS, *inspect.signature(ALGOS[self.algo]).parameters} - SET_BY_ZOO
        for key in params.keys() - known:
            raise ValueError(f"{self.algo} has no parameter {key!r}.{did_you_mean(key, known)}")
        config = self.config | params
        options = (config.get("env_kwargs") or {}) | (env_kwargs or {})
        try:  # which also makes tuples into lists, as they will be read
            config = json.loads(json.dumps(config | ({"env_kwargs": options} if options else {})))
        except TypeError as error:
            raise ValueError(f"A study's configs hold only numbers, text, lists and dicts: {error}") from error
        return replace(self, config=config, code=digest_own_code(self.env, config, self.gym_packages) | self.code)


def make_job(variant: Variant, gym_packages: list[str]) -> Job:
    """Its seed is 0."""
    if variant.algo is None or variant.env is None:
        raise ValueError("A study needs 'algo' and 'env', at its top or in each variant.")
    with quiet_manager(variant.algo, variant.env, gym_packages, config=variant.conf_file) as manager:
        try:
            config, _ = manager.read_hyperparameters()
        except yaml.YAMLError as error:
            raise ValueError(f"{variant.conf_file} is not valid YAML: {' '.join(str(error).split())}") from error
    return Job(variant.algo, variant.env, dict(config), 0, gym_packages).with_params(variant.params, variant.env_kwargs)
