"""Text that describes a benchmark in figures, tables and the report. Planning imports this module."""

from collections.abc import Iterable, Sequence

from connembed.benchmark.budgets import format_percentage, is_count
lazy from connembed.config.benchmark import BenchmarkConfig

DATASET_CITATIONS = {
    "coil20": "COIL20 (Nene et al. 1996)",
    "mpeg7": "MPEG-7 CE-Shape-1 Part B",
    "digits": "scikit-learn's digits",
}


def format_label_budget(budget: float) -> str:
    """Return `budget` as text, such as "20% of each class labelled" or "1 label a class"."""
    return format_label_budgets([budget])


def format_label_budgets(budgets: Iterable[float]) -> str:
    """Return `budgets` as text, such as "1 and 3 labels a class, and 20% of each class labelled"."""
    sorted_budgets = sorted(budgets)
    counts = [f"{budget:.0f}" for budget in sorted_budgets if is_count(budget)]
    percentages = [f"{format_percentage(budget)}%" for budget in sorted_budgets if not is_count(budget)]
    parts = []
    if counts:
        parts.append(f"{_join_with_and(counts)} {'label' if counts == ['1'] else 'labels'} a class")
    if percentages:
        parts.append(f"{_join_with_and(percentages)} of each class labelled")
    return ", and ".join(parts)


def format_methods_paragraph(config: BenchmarkConfig, methods: Sequence[str]) -> str:
    """Return one benchmark's paragraph for the methods section of the report."""
    dataset_name = DATASET_CITATIONS.get(config.dataset or "", "the feature set")
    if config.features == "contours":
        dataset_name += ", as contour descriptors"
    sentences = [
        f"On {dataset_name}, we compared {_join_with_and(methods)}, "
        f"with {format_label_budgets(config.labelled)}."
    ]
    counts = [budget for budget in config.labelled if is_count(budget)]
    if counts and config.count_methods:
        sentences.append(
            f"With {format_label_budgets(counts)}, we ran only {_join_with_and(config.count_methods)}."
        )
    split_text = "one random split" if config.repeats == 1 else f"each of {config.repeats} random splits"
    sentences.append(
        f"In {split_text}, the other labels were hidden, all rows were embedded, and each hidden row was "
        "classified by its nearest labelled row."
    )
    sentences.append(f"The dimension was fixed beforehand at {config.fixed_dim}.")
    if any(method.startswith("sr-ssdr") for method in methods):
        sentences.append("Sr-SSDR is a reconstruction of the method of Zhang, Liu and Fan.")
    if "poisson" in methods:
        sentences.append("The method poisson is Poisson learning (Calder et al. 2020).")
    return " ".join(sentences)


def _join_with_and(items: Sequence[str]) -> str:
    *leading_items, last_item = items
    return f"{', '.join(leading_items)} and {last_item}" if leading_items else last_item
