"""The settings of a cohort: one dataset and one analysis of it."""

from typing import Literal

from connembed.config.analysis import AnalysisConfig
from connembed.config.fields import (
    AbsolutePath,
    Boolean,
    ByName,
    ByText,
    ConfigSection,
    Count,
    Fraction,
    NonEmptyList,
    PathOrList,
    Real,
    Text,
    TextOrFalse,
    define_setting,
)
from connembed.config.imaging import ImagingConfig


class ColumnsConfig(ConfigSection):
    """The column of the participants table for each role."""

    id: Text = define_setting("The person's id.", "participant_id")
    label: Text = define_setting(
        "The diagnosis or other outcome. It is read only if `positive` or `outcome` is set.", "group"
    )
    site: Text | None = define_setting("The scanning site.")
    age: Text | None = define_setting("Age in years.")
    sex: Text | None = define_setting("Sex.")
    motion: Text | None = define_setting(
        "Mean framewise displacement in mm. Measured from the images if absent."
    )
    subject: Text | None = define_setting(
        "Rows that share a value are scans of one participant, where `id` names the scan."
    )
    family: Text | None = define_setting("People who share a value stay in one fold.")
    diagnosis: TextOrFalse | None = define_setting(
        "Where the outcome is a number, the groups within which r is also checked. By default a column with "
        "a name such as `diagnosis`, `dx` or `group`; `false` uses none."
    )

    @property
    def names_by_role(self) -> dict[str, str]:
        """The column name of each role that has one, starting with `id`."""
        return {role: name for role, name in self if isinstance(name, str)}


class SimulationConfig(ConfigSection):
    """The size and the kind of a simulated dataset."""

    people: Count = define_setting("How many.", 24, le=500)
    effect: Real = define_setting("The size of the planted group difference; 0 plants none.", 1, ge=0)
    data: Literal["images", "series"] = define_setting(
        "Raw scans, or region series. The table of the series also has a number, `severity`.", "images"
    )


class DatasetConfig(ConfigSection):
    """The participants and their input files."""

    participants: PathOrList | None = define_setting(
        "The table of participants, as CSV, TSV, Excel or SPSS, or a list of tables to join by id. Without "
        "it, a BIDS directory's own tables are used, or else everyone with a scan."
    )
    sheet: NonEmptyList[Text] | None = define_setting(
        "The sheet of a workbook to read. Several are read as one table, with a further column `sheet`."
    )
    columns: ColumnsConfig = define_setting("Which column holds what.", {})
    exact_labels: Boolean | None = define_setting(
        "Whether classes, sites or categories that differ in letter case alone, such as AA and Aa, are "
        "different."
    )
    exclude: ByText[Text] = define_setting("Id to the reason for leaving that person out.", {})
    timeseries: ByName[AbsolutePath] | None = define_setting(
        "Atlas name to a path pattern, in which `{id}` is the id, and `*` or `{run}` matches a person's "
        "runs.",
        min_length=1,
    )
    matrices: ByName[AbsolutePath] | None = define_setting(
        "In place of `timeseries`, the same for ready-made connectivity matrices. A path without `{id}` is "
        "one file with everyone's matrices.",
        min_length=1,
    )
    matrix_values: (
        Literal["correlation", "fisher", "covariance", "precision", "partial", "tangent"] | None
    ) = define_setting("What `matrices` hold. Needed only where the files leave it open.")
    edge_order: Literal["upper", "lower"] | None = define_setting(
        "Which triangle a vector of edges lists, row by row. Needed only where the values leave it open."
    )
    stack_ids: AbsolutePath | None = define_setting(
        "For one file with everyone's matrices, a table or a list of the ids in that file's order."
    )
    features: ByName[AbsolutePath] = define_setting(
        "Name to a table of other features, with one row for each person. Tables may stand alone or beside "
        "scans.",
        {},
    )
    pool_matches: Boolean = define_setting(
        "Pool every file that a `*` matches, even if the names do not show that they are runs of one kind.",
        False,
    )
    rows: Literal["time", "regions"] | None = define_setting(
        "What the rows of a series file are. Needed only where the files leave it open."
    )
    dataset: Literal["abide"] | None = define_setting(
        "Built-in data, downloaded to `data_dir`. It sets `participants` and `timeseries`, and gives "
        "`columns` and `positive` their defaults."
    )
    simulate: SimulationConfig | None = define_setting("Simulated data in place of real scans.")
    min_regions: Fraction = define_setting(
        "The share of an atlas's regions that a person must have, of those that most people have.", 0.75
    )


class CohortConfig(ImagingConfig, AnalysisConfig, DatasetConfig):
    """One entry of `cohorts`."""

    @property
    def has_outcome(self) -> bool:
        """Whether an outcome is set. Built-in and simulated datasets have a default one."""
        return any(value is not None for value in (self.positive, self.outcome, self.dataset, self.simulate))

    @property
    def trains_models(self) -> bool:
        return self.has_outcome and self.methods != ()
