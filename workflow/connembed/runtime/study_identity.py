"""Whether the study in the config is the one whose results are in the output directory."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from connembed.errors import ValidationIssue
from connembed.planning.sample_plan import SamplePlan
from connembed.planning.study_plan import StudyPlan, TargetSelection
from connembed.storage.input_checksums import InputChecksums
from connembed.storage.paths import OutputPaths
from connembed.storage.stored_parts import PartKey, StoredPart, read_stored_parts


def get_outcome_description(sample: SamplePlan) -> str | None:
    return sample.outcome.description if sample.outcome else None


def find_study_conflicts(
    study: StudyPlan,
    selection: TargetSelection,
    config_files: Sequence[str],
    is_demo: bool,
    inputs: InputChecksums,
) -> Iterator[ValidationIssue]:
    """Yield an error if `outdir` holds another study. The config file or the data may change, not both."""
    outdir = study.config.outdir
    if not (stored_parts := read_stored_parts(outdir)):
        return
    contents = f"{outdir} holds the results of {', '.join(name for _, name in stored_parts)}"
    if is_demo:
        hint = "Add `--configfile FILE` to run that study, or `--config outdir=demo` for the demo."
        yield ValidationIssue("", "other-study", f"{contents}, which the demo would overwrite.", hint)
        return

    data_files = {("cohorts", name): study.datasets[name].list_data_files() for name in selection.cohorts}
    data_files |= {("benchmarks", name): study.benchmarks[name].files for name in selection.benchmarks}

    def shares_data(key: PartKey, part: StoredPart) -> bool:
        checksums = (inputs.compute_checksums([file])[file] for file in data_files[key])
        return not part.input_checksums.isdisjoint(checksums) or not (data_files[key] or part.input_files)

    for key in data_files.keys() & stored_parts.keys():
        (section, name), part = key, stored_parts[key]
        sample, stored_config = (
            study.samples[name] if section == "cohorts" else None,
            part.provenance.config_files,
        )
        if stored_config in (None, list(config_files)):
            has_model = sample and Path(OutputPaths(outdir).get_analysis_paths(name).model_card).exists()
            shares_paths = (
                sample and {*data_files[key], *sample.dataset.participants_files} & part.input_files
            )
            is_same_study = not has_model or shares_paths or shares_data(key, part)
        else:
            outcome = sample and get_outcome_description(sample)
            is_same_study = part.provenance.outcome_description == outcome and shares_data(key, part)
        if not is_same_study:
            origin = f", run from {Path(stored_config[-1]).name}" if stored_config else ""
            yield ValidationIssue(
                "",
                "other-study",
                f"{outdir} holds another study's results under the name {name}{origin}, and this run "
                "would replace them.",
                f"Give this study an `outdir` of its own, or delete {outdir}/{section}/{name}.",
            )
    models = [prediction.model for prediction in study.config.predict.values()]
    models += [cohort.borrow for cohort in study.config.cohorts.values() if cohort.borrow is not None]
    is_related = (
        any(
            name in getattr(study.config, section) or part.provenance.config_files == list(config_files)
            for (section, name), part in stored_parts.items()
        )
        or any(
            Path(model).resolve().is_relative_to(Path(outdir).resolve())
            for model in models
            if not study.get_training_cohort(model)
        )
        or any(shares_data(key, part) for key in data_files for part in stored_parts.values())
    )
    if data_files and not is_related:
        message = f"{contents}, from another study, whose tables and report this run would replace."
        yield ValidationIssue("", "other-study", message, "Give this study an `outdir` of its own.")
