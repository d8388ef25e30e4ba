"""`report.html`: a self-contained page, rendered from a Jinja template."""

import base64
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
import jinja2.nodes
import numpy as np
import pandas as pd
from markupsafe import Markup, escape
from PIL import Image

from connembed.benchmark.description import format_label_budget
from connembed.core.formatting import format_list
from connembed.diagnosis.persistence.card import NOTICE
from connembed.report.html.sections import CohortSection, PredictionSection
from connembed.report.tables.formatting import (
    format_cell,
    format_table,
    pivot_characteristics,
    read_display_table,
)
from connembed.report.text.methods import list_group_test_covariates
from connembed.report.text.references import list_cited_references
from connembed.results.checks.verdicts import CHECK_TITLES
from connembed.results.context import BenchmarkReportContext, CohortReportContext
from connembed.results.frames import filter_rows
from connembed.results.tables.registry import list_titled_tables
from connembed.results.wording import (
    describe_contrasts,
    format_count,
    format_participant_count,
    get_positive_class,
)
from connembed.storage.formats import read_json, write_text
from connembed.storage.paths import OutputPaths

PIXELS_PER_INCH = 128  # a fixed display scale, so that text has the same size in every figure


def write_report(
    paths: OutputPaths,
    cohorts: Sequence[CohortReportContext],
    benchmarks: Sequence[BenchmarkReportContext],
    prediction_cohorts: Mapping[str, str],
    table_names: Sequence[str],
    template: str | jinja2.nodes.Template,
) -> None:
    """`prediction_cohorts` maps each `predict` entry to its cohort. `template` is Jinja source or its AST."""
    tables = {name: read_display_table(paths.get_table_path(name)) for name in table_names}
    sections = {
        context.name: CohortSection(paths, context, tables)
        for context in sorted(cohorts, key=lambda context: not context.uses_transfer)
    }
    predictions = [
        PredictionSection(name, sections[cohort], tables) for name, cohort in prediction_cohorts.items()
    ]
    methods_text = {
        **{f"Prediction {section.name}": section.list_methods_paragraphs() for section in predictions},
        **{f"Cohort {name}": section.list_methods_paragraphs() for name, section in sections.items()},
        **{f"Benchmark {context.name}": [context.methods_paragraph] for context in benchmarks},
    }
    page = (
        create_environment()
        .from_string(template)
        .render(
            predictions=predictions,
            cohorts=list(sections.values()),
            benchmarks=benchmarks,
            benchmark_summaries={
                context.name: _read_benchmark_summary(paths, context.name) for context in benchmarks
            },
            benchmark_accuracies=tables.get("benchmarks-summary", pd.DataFrame()),
            claims=tables["claims"],
            methods_text=methods_text,
            references=list_cited_references(map(" ".join, methods_text.values())),
            software=read_json(paths.software),
            config_text=Path(paths.config).read_text(encoding="utf-8"),
        )
    )
    write_text(paths.report, page)


def create_environment() -> jinja2.Environment:
    """Return an environment that escapes all values, and raises UndefinedError for an unknown name."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals |= {
        "CHECK_TITLES": CHECK_TITLES,
        "NOTICE": NOTICE,
        "describe_contrasts": describe_contrasts,
        "encode_image": encode_image,
        "filter_rows": filter_rows,
        "format_cell": format_cell,
        "format_count": format_count,
        "format_label_budget": format_label_budget,
        "format_list": format_list,
        "format_participant_count": format_participant_count,
        "format_table": format_table,
        "get_positive_class": get_positive_class,
        "list_group_test_covariates": list_group_test_covariates,
        "list_titled_tables": list_titled_tables,
        "pivot_characteristics": pivot_characteristics,
    }
    environment.filters["format_code_spans"] = format_code_spans
    return environment


def encode_image(path: str) -> tuple[str, int]:
    """Return a data URL and the display width in pixels. WebP takes a third of the size of PNG."""
    with Image.open(path) as image, io.BytesIO() as buffer:
        image.convert("RGB").save(buffer, "webp", quality=85, method=1)
        width = round(image.width / image.info.get("dpi", (100,))[0] * PIXELS_PER_INCH)
        return f"data:image/webp;base64,{base64.b64encode(buffer.getvalue()).decode()}", width


def format_code_spans(text: str) -> Markup:
    """Escape `text`, and convert each span in backticks to a <code> element."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _read_benchmark_summary(paths: OutputPaths, benchmark: str) -> str:
    with np.load(paths.get_benchmark_paths(benchmark).features) as arrays:
        return str(arrays["summary"])
