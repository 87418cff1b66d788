"""The table that the speed benchmarks print."""

import statistics
from collections.abc import Callable, Iterable


def print_table(
    ours: str, peer: str, workloads: Iterable[str], race: Callable[[str, int], list[float]], n_seeds: int
) -> None:
    """Race each workload once for each seed, and print the medians of both speeds and of their ratio."""
    print(f"| Workload | {ours} | {peer} | Ratio | Range over seeds |\n| --- | --- | --- | --- | --- |")
    for name in workloads:
        races = [race(name, seed) for seed in range(n_seeds)]
        speeds = " | ".join(f"{statistics.median(side):,.0f}" for side in zip(*races, strict=True))
        ratios = sorted(first / second for first, second in races)
        print(
            f"| {name} | {speeds} | {statistics.median(ratios):.2f} | {ratios[0]:.2f} to {ratios[-1]:.2f} |", flush=True
        )
