"""The top level of the config."""

from pydantic import Field, field_validator

from connembed.config.benchmark import BenchmarkConfig
from connembed.config.cohort import CohortConfig
from connembed.config.fields import (
    AbsolutePath,
    ByName,
    ConfigSection,
    Integer,
    Text,
    define_setting,
    make_path_absolute,
)


class PredictionConfig(ConfigSection):
    """One entry of `predict`."""

    model: AbsolutePath = Field(description="A saved model's folder.")
    cohort: Text = Field(description="The cohort to score. It needs no labels.")


class StudyConfig(ConfigSection):
    """The whole config. `load_config` takes the defaults of the required fields from config/config.yaml."""

    outdir: AbsolutePath = Field(description="Where the results go.")
    data_dir: AbsolutePath = Field(description="The download cache. A file already there is used as it is.")
    seed: Integer = Field(ge=0, description="Draws the splits and the shuffles.")
    cohorts: ByName[CohortConfig] = define_setting("The studies, by name.", {})
    benchmarks: ByName[BenchmarkConfig] = define_setting("The feature sets, by name.", {})
    predict: ByName[PredictionConfig] = define_setting(
        "Saved models to apply, by the name of the result.", {}
    )

    @field_validator("cohorts")
    @classmethod
    def _resolve_borrow_paths(cls, cohorts: frozendict[str, CohortConfig]) -> frozendict[str, CohortConfig]:
        """A value of `borrow` that names no cohort is the directory of a saved model."""
        return cohorts | {
            name: cohort.model_copy(update={"borrow": make_path_absolute(cohort.borrow)})
            for name, cohort in cohorts.items()
            if cohort.borrow is not None and cohort.borrow not in cohorts
        }
