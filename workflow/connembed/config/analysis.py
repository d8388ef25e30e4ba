"""The settings of an analysis: its sample, outcome, splits and methods."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from connembed.config.fields import (
    Boolean,
    ByName,
    ByText,
    ConfigSection,
    Count,
    Fraction,
    Integer,
    ListOf,
    NonEmptyList,
    PositiveReal,
    Real,
    Text,
    TextOrList,
    UniqueList,
    define_setting,
)


def _parse_parameter(value: Any) -> Any:
    """Convert an estimator's parameter that YAML leaves as text: `1e-3` or `None`."""
    if isinstance(value, list):
        return list(map(_parse_parameter, value))
    if isinstance(value, str) and re.fullmatch(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+", value):
        return float(value)
    return None if value == "None" else value


type EstimatorParameters = dict[str, Annotated[Any, BeforeValidator(_parse_parameter)]]


class RecipeConfig(ConfigSection):
    """One entry of `recipes`. None keeps the value of the base method."""

    like: Text | None = define_setting("The method that a new one starts from.")
    estimator: Text | None = define_setting("In place of `like`, a scikit-learn class by its import path.")
    parameters: EstimatorParameters | None = define_setting(
        "The estimator's parameters. The inner folds choose from each list."
    )
    views: ListOf[Text] | None = define_setting("The views of connectivity.")
    features: ListOf[Text] | None = define_setting("The tables of features.")
    threshold: PositiveReal | None = define_setting(
        "The p-value under which `cpm` selects a connection.", le=1
    )
    preserve: ListOf[Text] | None = define_setting("As the cohort's setting, for this method alone.")
    atlases: NonEmptyList[Text] | None = define_setting("The atlases.")
    reduction: Literal["tsk", "pca", "none"] | None = define_setting("The embedding before the SVM.")
    premise: ListOf[Text] | None = define_setting(
        "What the rules look at - `components`, `all`, or columns such as `age`."
    )
    components: Count | None = define_setting("Principal components in the premise.")
    rules: NonEmptyList[Count] | None = define_setting("Numbers of rules, K.")
    width: NonEmptyList[PositiveReal] | None = define_setting("Widths of the rules, h per premise variable.")
    fuzzifier: Real | None = define_setting("Fuzzy c-means' exponent.", gt=1)
    smoothing: NonEmptyList[Annotated[Real, Field(ge=0)]] | None = define_setting(
        "Weights of the neighbour graph, lambda."
    )
    neighbours: Count | None = define_setting("Neighbours per person in that graph.")
    dimensions: NonEmptyList[Count] | None = define_setting("Sizes of the embedding, S.")
    C: NonEmptyList[PositiveReal] | None = define_setting("The SVM's costs.")
    theta: NonEmptyList[Fraction] | None = define_setting("Weights of the first kernel.")
    iterations: Count | None = define_setting("The cap on the SVM's solver.")
    penalty: NonEmptyList[PositiveReal] | None = define_setting(
        "Ridge penalties, for a kernel of variance one."
    )
    covariates: ListOf[Text] | None = define_setting("The columns that `confounds-only` or `combined` uses.")
    harmonise: Boolean | None = define_setting("As the cohort's setting, for this method alone.")
    regress: ListOf[Text] | None = define_setting("As the cohort's setting, for this method alone.")


class AnalysisConfig(ConfigSection):
    """One question to a dataset."""

    positive: TextOrList | None = define_setting(
        "For two classes, the one that counts as positive. A list pools its classes against all the others."
    )
    outcome: Literal["classes", "number"] | None = define_setting(
        "In place of `positive`, to tell apart every class in `label` or to predict it as a number."
    )
    confounds: UniqueList[Text] = define_setting(
        "Further columns, which join `confounds-only` and the group tests, and which `regress` may name.", ()
    )
    keep: ByText[NonEmptyList[Text]] = define_setting("Column name to the values to keep.", {})
    max_motion: PositiveReal | None = define_setting(
        "Keeps only people whose mean displacement is under this many mm."
    )
    max_excluded: Fraction = define_setting(
        "Learning stops if a larger share of people have unusable scans.", 0.35
    )
    methods: ListOf[Text] | None = define_setting(
        "The methods to run. By default `paper`, `extended`, `pearson-ridge` and `confounds-only`. "
        "`combined` and `confounds-only` always run together. An empty list trains nothing."
    )
    ablations: ListOf[Text] = define_setting("Further methods, run on the first repeat of `kfold` alone.", ())
    schemes: NonEmptyList[Literal["kfold", "site"]] | None = define_setting(
        "How people are split. By default `kfold`, and `site` with three or more sites."
    )
    folds: Integer = define_setting("Outer folds under `kfold`.", 10, ge=2)
    repeats: Count = define_setting("Repeats of `kfold`.", 5, le=100)
    permutations: Integer = define_setting(
        "Shuffles of the labels within site, for a p-value.", 0, ge=0, le=10000
    )
    permuted: ListOf[Text] | None = define_setting(
        "The methods that get the permutation test. By default all of `methods`, but `combined` only if "
        "it is the `model`."
    )
    curves: Boolean = define_setting("Trace `paper` over K, S, lambda and theta.", False)
    learning_curve: Boolean = define_setting(
        "Fit the headline method on ever more of the training people, to show whether more would help.", False
    )
    group_tests: Boolean = define_setting(
        "Test each connection against the outcome, with FWE, FDR and the network-based statistic.", False
    )
    borrow: Text | None = define_setting(
        "Another cohort's name, or a saved model's folder, to start from. It adds the methods `borrowed` "
        "and `lender`."
    )
    outcome_pairs: ByText[Text] = define_setting(
        "For `predict` and `borrow`: the model's name of a class or a number, to this cohort's name for it.",
        {},
    )
    shares_nobody: Boolean = define_setting(
        "Your statement that no person or relative is both in this cohort and in the lender's. Then only "
        "copies, and ids from the same table, are left out.",
        False,
    )
    preserve: ListOf[Text] = define_setting("Columns, such as `age`, whose effects ComBat preserves.", ())
    harmonise: Boolean = define_setting("Remove site effects by ComBat, fitted in each fold.", False)
    regress: ListOf[Text] = define_setting(
        "Columns to regress out of the features in each fold, from `site`, `age`, `sex`, `motion` and the "
        "`confounds`.",
        (),
    )
    model: Text | None = define_setting(
        "The one of `methods` that is saved for `predict`, and that heads the report. By default `borrowed`"
        " or `extended` if it runs, else the first."
    )
    recipes: ByName[RecipeConfig] = define_setting(
        "Method name to changes in its settings. A new name makes a new method.", {}
    )

    def get_recipe_changes(self, method: str) -> dict[str, Any]:
        """Return the settings that `recipes` sets for `method`."""
        return self.recipes[method].model_dump(exclude_none=True) if method in self.recipes else {}
