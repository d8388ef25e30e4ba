"""The settings of a benchmark."""

from typing import Annotated, Literal

from pydantic import Field

from connembed.config.fields import (
    AbsolutePath,
    Boolean,
    ConfigSection,
    Count,
    Integer,
    ListOf,
    PositiveReal,
    Text,
    TextOrNumber,
    UniqueList,
    define_setting,
)


class BenchmarkColumns(ConfigSection):
    """The column or array of a feature file for each role."""

    label: Text | None = define_setting(
        "The column or array of classes. By default `label`, `class`, `target`, `y` or `gnd`."
    )
    id: Text | None = define_setting(
        "The column or array that names each row. By default one that is named like an id, or else the "
        "row's number."
    )
    features: Text | None = define_setting(
        "The array of features in a `.mat` or `.npz` file. By default `X`, `fea`, `features` or `data`."
    )
    ignore: ListOf[Text] | None = define_setting("Columns of a table that are not features.")


class BenchmarkConfig(ConfigSection):
    """One feature set, scored under the few-label protocol. It needs either `dataset` or `path`."""

    dataset: Literal["coil20", "mpeg7", "digits"] | None = define_setting(
        "A built-in set. COIL20 and MPEG-7 are downloaded into `data_dir`; digits come with scikit-learn."
    )
    path: AbsolutePath | None = define_setting(
        "Your own set, as `.mat`, `.npz`, a table, or a folder or archive of images."
    )
    columns: BenchmarkColumns = define_setting(
        "What the parts of a table, or the arrays of a `.mat` or `.npz` file, are called.", {}
    )
    unlabelled: TextOrNumber | None = define_setting(
        'A further label that means "no label", such as -1; or `none` if -1 is a class. Blank, `n/a`, NaN '
        "and `unlabelled` always mean that."
    )
    exact_labels: Boolean | None = define_setting(
        "`true` if letter case tells classes apart, as in `AA`, `Aa` and `aa`; `false` if it does not. "
        "Without it, the run stops where that is in doubt."
    )
    features: Literal["pixels", "contours"] = define_setting(
        "How an image becomes a vector. `contours` is for silhouettes, and ignores position, scale, "
        "rotation and mirroring.",
        "pixels",
    )
    size: Integer = define_setting(
        "Images are resized to this many pixels a side when `features` is `pixels`.", 32, ge=4, le=256
    )
    scaling: Literal["none", "standard", "unit"] = define_setting(
        "For all methods alike: `standard` gives each feature mean 0 and variance 1 (use it for mixed "
        "units); `unit` gives each row length 1.",
        "none",
    )
    labelled: UniqueList[PositiveReal] = define_setting(
        "How many labels the methods see. A number below 1 is a share of each class, and a whole number "
        "counts labels a class.",
        (0.2,),
        min_length=1,
    )
    methods: UniqueList[Text] | None = define_setting(
        "The methods to compare. By default all of those in docs/benchmarks.md, ablations included.",
        min_length=1,
    )
    count_methods: UniqueList[Text] | None = define_setting(
        "Those of `methods` that also run at the whole numbers in `labelled`. By default all of them do.",
        min_length=1,
    )
    repeats: Count = define_setting("Random splits for each value of `labelled`.", 50, le=1000)
    dims: UniqueList[Annotated[Count, Field(le=200)]] = define_setting(
        "The dimensions at which each embedding is scored.", (2, 5, 10, 15, 20, 30, 50, 70, 100), min_length=1
    )
    fixed_dim: Count = define_setting(
        "The dimension, fixed beforehand, of the summary, the claims and the written embedding.", 50, le=200
    )
