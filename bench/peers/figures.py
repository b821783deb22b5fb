"""Takes measurements in turns, and prints their medians, spreads and ratios."""
import statistics
from typing import Callable, Mapping

Figures = dict[str, float]  # by unit


def spread(values: list[float]) -> str:
    def short(value: float) -> str:
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"

    return f"{short(statistics.median(values))} ({short(min(values))} to {short(max(values))})"


def compare(title: str, rounds: int, contenders: Mapping[str, Callable[[], Figures]]) -> None:
    """Each contender runs once a round. A ratio is to the first one, within the same round."""
    results: dict[str, list[Figures]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            results[name].append(measure())

    print(f"\n{title}")
    first = next(iter(results.values()))
    for unit in first[0]:
        print(f"  {unit}")
        for name, taken in results.items():
            if unit not in taken[0]:
                continue
            line = f"    {name:<34}{spread([figures[unit] for figures in taken]):<28}"
            if taken is not first and all(base[unit] for base in first):
                line += "x " + spread([own[unit] / base[unit] for own, base in zip(taken, first)])
            print(line.rstrip(), flush=True)
