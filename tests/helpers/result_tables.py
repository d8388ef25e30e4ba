"""The rules `diagnosis_tables` and `claims_table`, run in this process."""

from pathlib import Path

from connembed.results.tables.writer import write_analysis_tables, write_claims_table


def write_tables(context, table_names, paths):
    """Write `table_names` and the claims for one analysis, without the optional jobs that did not run."""

    def select_existing(keys, get_path):
        return tuple(key for key in keys if Path(get_path(key)).exists())

    context = context._replace(
        permuted_methods=select_existing(context.permuted_methods, context.paths.get_permutations_path),
        curve_settings=select_existing(context.curve_settings, context.paths.get_curve_path),
        has_learning_curve=Path(context.paths.learning).exists(),
    )
    write_analysis_tables([context], table_names, paths)
    write_claims_table([paths.cohort_claims], paths.get_table_path("claims"), [])
