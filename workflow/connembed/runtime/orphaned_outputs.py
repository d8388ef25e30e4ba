"""Outputs of earlier runs that the current config no longer produces. They are listed, and never deleted."""

import re
from collections.abc import Iterable

from connembed.benchmark.plan import list_figure_outputs
from connembed.planning.study_plan import StudyPlan, TargetSelection
from connembed.results.tables.registry import list_configured_tables
from connembed.storage.paths import OUTPUT_OWNER_PATTERNS, OutputPaths


def find_orphaned_outputs(
    study: StudyPlan, selection: TargetSelection, owned_files: Iterable[str]
) -> list[str]:
    """Return the orphans among `owned_files`. A directory that is orphaned as a whole is named once."""
    config, orphans = study.config, set()
    figures = {file.rpartition(".")[0] for file in list_figure_outputs(config.benchmarks, OutputPaths(""))}

    def is_current(cohort: str = "", **names: str) -> bool:
        if cohort and cohort not in config.cohorts:
            return False
        if "method" in names or "model" in names:
            if cohort not in selection.analyses:
                return study.get_training_cohort(cohort) is not None
            plan = study.analyses[cohort]
            if "model" in names:
                return plan.saves_model
            return names["method"] in {
                "explanation": plan.explained_methods,
                "permutations": plan.permuted_methods,
            }.get(names["stage"], plan.splits)
        configured = {
            "benchmark": config.benchmarks,
            "prediction": config.predict,
            "figure": figures,
            "table": list_configured_tables(config),
            "setting": [
                key
                for key in ("group_tests", "learning_curve")
                if cohort and getattr(config.cohorts[cohort], key)
            ],
        }
        setting_by_file = {"edges": "group_tests", "learning": "learning_curve"}
        return all(
            (setting_by_file[name] if kind == "setting" else name) in configured[kind]
            for kind, name in names.items()
        )

    for name in owned_files:
        matches = (re.match(pattern, name) for pattern in OUTPUT_OWNER_PATTERNS)
        if stale := next((match for match in matches if match and not is_current(**match.groupdict())), None):
            orphans.add(stale[0].rstrip("/"))
    return sorted(orphans)
