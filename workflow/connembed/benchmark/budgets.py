"""Label budgets, the values of `labelled`: a fraction of each class if below 1, else a count per class."""

from collections.abc import Iterable


def is_count(budget: float) -> bool:
    return budget >= 1


def sort_budgets(budgets: Iterable[float]) -> list[float]:
    """Return the counts and then the fractions, each ascending."""
    return sorted(budgets, key=lambda budget: (not is_count(budget), budget))


def format_percentage(fraction: float) -> str:
    return f"{100 * fraction:.10g}"


def format_figure_suffix(budget: float) -> str:
    """Return the suffix of a figure's file name: `20` for 20%, or `3-per-class` for a count of 3."""
    return f"{budget:.0f}-per-class" if is_count(budget) else format_percentage(budget)
