"""The table that the speed benchmarks print."""

import statistics
from collections.abc import Callable, Iterable


def print_table(
    sides: list[str], workloads: Iterable[str], race: Callable[[str, int], list[float]], n_seeds: int
) -> None:
    """Race each workload once for each seed. Print the median speeds, and the first side's ratio to each other."""
    print_row("Workload", sides[0], *(cell for side in sides[1:] for cell in (side, "Ratio (range)")))
    print_row(*["---"] * 2 * len(sides))
    for name in workloads:
        firsts, *others = zip(*(race(name, seed) for seed in range(n_seeds)), strict=True)
        cells = [f"{statistics.median(firsts):,.0f}"]
        for speeds in others:
            ratios = [first / speed for first, speed in zip(firsts, speeds, strict=True)]
            spread = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
            cells += [f"{statistics.median(speeds):,.0f}", spread]
        print_row(name, *cells)


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)
