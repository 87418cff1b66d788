"""Joining a Ray cluster, or starting one on this machine."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray.exceptions import AuthenticationError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

LOCAL = "local"
MOST_INLINE_BYTES = 1_000_000  # past its usual 100 KB, which a few images fill, Ray uses its slower object store


def connect(address: str | None = None) -> None:
    """Join the cluster at ``address`` or ``$RAY_ADDRESS``, or else start one. A process that has joined one stays."""
    if ray.is_initialized():
        return
    address = address or os.environ.get("RAY_ADDRESS") or LOCAL
    if address == LOCAL:
        os.environ.setdefault("RAY_max_direct_call_object_size", str(MOST_INLINE_BYTES))
        with confined():
            ray.init(LOCAL, include_dashboard=False, logging_level=logging.WARNING)
        return
    try:
        ray.init(address, include_dashboard=False, logging_level=logging.WARNING)
    except AuthenticationError as error:
        raise PermissionError(
            f"Authentication with the Ray cluster at {address!r} failed: its token is missing here, or differs. Set "
            "RAY_AUTH_MODE=token, and copy ~/.ray/auth_token from the head node."
        ) from error
    except (ConnectionError, ValueError) as error:
        raise ConnectionError(
            f"No Ray cluster answers at {address!r}. Give its head as HOST:PORT, 'auto' for one that this machine is "
            f"part of, or {LOCAL!r} to start one."
        ) from error


@contextmanager
def confined() -> Iterator[None]:
    """A node that starts in this block listens on the loopback address alone, and contacts no other machine."""
    # Whoever reaches Ray's ports can run code. On Linux, only this switch keeps them off the network.
    os.environ[ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR], ray_constants.ENABLE_RAY_CLUSTER = "0", False
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Without a dashboard, the head's API server has only usage statistics to run. Even when those are off, it asks
    # the clouds' metadata addresses where it is. Ray has no option to leave it out.
    with patch.object(Node, "start_api_server"):
        yield


def core_places() -> list[dict[str, Any]]:
    """Ray's options for an actor on each core of the cluster. Any first few are spread over the nodes by their sizes.

    They reserve no core, or there would be no room for a second ``VecEnv``, such as the zoo's for evaluation. They do
    ask for a byte, since Ray puts an actor that asks for nothing on a random node.
    """
    sizes = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]}
    cores = sorted((core / size, node) for node, size in sizes.items() for core in range(size))
    strategies = [NodeAffinitySchedulingStrategy(node, soft=True) for _, node in cores]
    return [{"scheduling_strategy": strategy, "memory": 1} for strategy in strategies] or [{}]


def count_room(options: dict[str, Any]) -> int:
    """How many more actors with these options fit right now. Ray would let any others wait for ever."""
    needs = {"CPU": options.get("num_cpus"), "GPU": options.get("num_gpus"), **options.get("resources", {})}
    free = ray.available_resources()
    return min((int(free.get(kind, 0) / amount) for kind, amount in needs.items() if amount), default=sys.maxsize)
