"""The registry of benchmark methods. A new method is one entry in `METHODS`."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple


class BenchmarkMethod(NamedTuple):
    job: str  # methods with the same job run in one process
    estimator: str  # a class that `connembed.embedding` exports; empty for the raw features
    parameters: Mapping[str, Any] = frozendict()
    # How the dimension is varied: "prefix" (the first columns of one fit), "refit", or "whole" (it is not).
    dimension: Literal["prefix", "refit", "whole"] = "prefix"


ADAPTIVE_PARAMETERS = {"structure": "adaptive"}
METHODS = {
    "sr-ssdr-extended": BenchmarkMethod("sr-ssdr", "ExtendedSrSSDR"),
    "sr-ssdr": BenchmarkMethod("sr-ssdr", "SrSSDR"),
    "pca": BenchmarkMethod("baselines", "PCA"),
    "lpp": BenchmarkMethod("baselines", "LPP"),
    "slpp": BenchmarkMethod("baselines", "SLPP"),
    "clpp": BenchmarkMethod("baselines", "CLPP"),
    "npe": BenchmarkMethod("baselines", "NPE"),
    "gnmf": BenchmarkMethod("baselines", "GNMF", dimension="refit"),
    "dudr": BenchmarkMethod("baselines", "DUDR"),
    "lda": BenchmarkMethod("baselines", "LDA"),
    "laplace": BenchmarkMethod("baselines", "LaplaceLearning", dimension="whole"),
    "poisson": BenchmarkMethod("baselines", "PoissonLearning", dimension="whole"),
    "raw": BenchmarkMethod("baselines", "", dimension="whole"),
    "sr-ssdr-one-round": BenchmarkMethod("sr-ssdr", "SrSSDR", {"max_iter": 1}),
    "sr-ssdr-no-hard": BenchmarkMethod("sr-ssdr", "SrSSDR", {"hard_structure": False}),
    "sr-ssdr-adaptive": BenchmarkMethod("sr-ssdr", "SrSSDR", ADAPTIVE_PARAMETERS),
    "sr-ssdr-adaptive-no-hard": BenchmarkMethod(
        "sr-ssdr", "SrSSDR", {**ADAPTIVE_PARAMETERS, "hard_structure": False}
    ),
}
PAPER_BASELINES = ("pca", "lpp", "slpp", "clpp", "npe", "gnmf", "dudr")  # compared in the paper
ABLATIONS = tuple(
    name for name, method in METHODS.items() if method.estimator == "SrSSDR" and method.parameters
)
