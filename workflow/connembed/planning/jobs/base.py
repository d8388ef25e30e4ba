"""What the planners of all jobs share."""

from dataclasses import dataclass
from typing import Any

from connembed.planning.study_plan import StudyPlan
from connembed.storage.input_checksums import InputChecksums

type Wildcards = Any  # Snakemake's, or any object with an attribute for each wildcard
type Arguments = dict[str, Any]  # the keyword arguments of the function that a rule's script calls


@dataclass(frozen=True)
class JobPlanner:
    """A job reruns when the `repr` of its arguments changes, so they hold only what the job reads."""

    study: StudyPlan
    checksums: InputChecksums
