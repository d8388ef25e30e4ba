"""The page and the terminal summary, for each kind of study."""

import ast
import html
import re

import jinja2
import numpy as np
import pytest
from matplotlib.figure import Figure

from connembed.analysis.explanation.columns import EXPLANATION_COLUMNS
from connembed.cohort.records import Exclusion
from connembed.cohort.region_table import Region, write_region_table
from connembed.cohort.relatedness.link_files import Link
from connembed.report.figures.style import save_figure
from connembed.report.html.page import create_environment
from connembed.report.text.references import REFERENCES
from connembed.results.context import BenchmarkReportContext
from connembed.runtime.summary import format_results
from connembed.storage.formats import read_tsv, write_arrays, write_json, write_text, write_tsv
from connembed.storage.manifest import open_manifest
from helpers.browser import open_page
from helpers.reports import (
    BINARY_OUTCOME,
    MULTICLASS_OUTCOME,
    ScoredCohort,
    build_participants,
    write_page,
    write_run_report,
)
from helpers.studies import (
    OUTCOMES,
    ROOT,
    InProcess,
    build_participant_row,
    run_workflow,
    simulate_signals,
    write_series,
    write_study,
)
from helpers.template_coverage import list_unrendered_branches

FORMATTING_DEFECTS = re.compile(r"\(s\)|\ban r\b|\bthe r\b|the number severity|-0\.0+\b|\bnan\b|\bNone\b|`")


def create_study(directory, participant_count=48, config=None, **changes):
    changes = {"methods": ["extended", "confounds-only"], "schemes": ["kfold"]} | changes
    return InProcess(
        directory, write_study(directory, participant_count, **changes), "report", **config or {}
    )


def read_page_text(page):
    """Return the text without using a browser, and assert that it matches none of FORMATTING_DEFECTS."""
    body = page.read_text(encoding="utf-8").partition("<body>")[2]
    text = " ".join(html.unescape(re.sub(r"<[^>]+>", " ", re.sub(r"</?code>", "", body))).split())
    assert not FORMATTING_DEFECTS.findall(text)
    return text


def list_page_figures(page):
    """Return the names of the figures on the page, and assert that exactly these exist as PNG and PDF."""
    names = set(re.findall(r"figures/cohort-toy/(\S+)\.png", read_page_text(page)))
    for suffix in ("png", "pdf"):
        assert {file.stem for file in page.parent.glob(f"figures/*/*.{suffix}")} == names
    return names


def list_summary_lines(study):
    return list(format_results(study.study, study.study.selection, "report"))


def write_shifted_series(directory, participant_count):
    """Add a global signal to each series, so that the cohort differs from a model's training data."""
    for index in range(participant_count):
        global_signal = np.random.default_rng(1000 + index).normal(size=(60, 1))
        write_series(directory / "rois" / f"s{index:02d}.1D", simulate_signals(index) + global_signal)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    return create_study(tmp_path_factory.mktemp("source_model"), first=100).save()


def test_binary_outcome_with_markup_in_every_name(tmp_path):
    cohort = write_study(tmp_path, 48, positive="<b>", exclude={"s03": "<i>"}, group_tests=True)
    cohort["recipes"] = {"paper": {"rules": [2], "width": [1], "smoothing": [0], "dimensions": [5], "C": [1]}}
    groups = {"ASD": "<b>", "control": "<script>alert($x$)</script>"}
    sites = {"A": "北京", "B": "1e3", "C": "a & b"}
    rows = [
        row | {"group": groups[row["group"]], "site": sites[row["site"]]}
        for row in map(build_participant_row, range(48))
    ]
    write_tsv(tmp_path / "participants.tsv", rows)
    study = InProcess(tmp_path, cohort, "report")
    regions = [Region(str(i + 1), f"9.4{i}", f"N{i % 4}", (5 * i - 30, i % 4 * 15, 9)) for i in range(12)]
    write_region_table(study.paths.dataset.get_atlas_table_path("toy"), regions)
    for file in study.plan.list_embedding_paths("paper", "kfold-0"):  # InProcess does not write them
        ids = {"0_train_ids": ["s00", "s01"], "0_test_ids": ["s02", "s05"]}
        write_arrays(file, ids | {"0_train": np.eye(2), "0_test": np.ones((2, 1))})
    page = write_run_report(study)

    loaded_page = open_page(page)
    assert not loaded_page.script_count and loaded_page.image_count == len(list_page_figures(page))
    assert list_page_figures(page) == {
        *("roc", "calibration", "sites", "motion", "embeddings"),
        *("matrices-toy", "connections-toy", "regions-toy", "networks-toy"),
    }
    for phrase in (
        *("The positive class is <b>.", groups["control"], "<i>", "[1] 北京", "site: 1e3", "9.40"),
        *("Flow of participants", "Demographics", "PPV", "matched AUC", "by sex and by thirds of age"),
        *("Which connections differ", "Summary by network", "Fuzzy rules of paper", "Zhang et al. 2019."),
        *("high-order", "decision threshold", "most often", "We fixed the number of rules at 2"),
        *("Bell and McCaffrey 2002.", "a second jackknife", "The gain of combined over confounds-only"),
    ):
        assert phrase in loaded_page.text


def test_multiclass_outcome(tmp_path):
    page = write_run_report(create_study(tmp_path, **OUTCOMES["classes"], group_tests=True, repeats=2))
    assert {"confusion", "roc", "calibration", "connections-toy_class-3"} <= list_page_figures(page)
    text = read_page_text(page)
    assert "Chance for balanced accuracy is 33%" in text and "positive class" not in text
    assert "repeated 2 times" in text and "the statistic is F" in text


def test_continuous_outcome(tmp_path):
    study = create_study(tmp_path, **OUTCOMES["number"])
    page = write_run_report(study)
    assert list_page_figures(page) == {"predicted", "motion", "matrices-toy", "connections-toy"}
    text = read_page_text(page)
    r = read_tsv(study.study.paths.get_table_path("regression"))[0]["r"]
    result = f"For severity, the cross-validated correlation is {r:.3f} (95% CI"
    assert result in text and "r within site" in text
    assert "The metrics pool the test folds." in text and "mean over the test folds" not in text
    assert "For r within diagnosis, the mean of each diagnosis is first removed" in text
    assert "head motion against their outcome" in text
    assert not re.search("AUC|threshold|probabilit", text)
    assert list_summary_lines(study)[1].startswith(f"  result: {result}")


def test_chance_level_model_is_not_explained_and_text_omits_unused_methods(tmp_path):
    study = create_study(tmp_path, effect=0, columns={}, methods=["pearson-ridge"])
    stale_figure = tmp_path / "results/figures/cohort-toy/connections-toy.png"
    open_manifest(tmp_path / "results")
    write_text(stale_figure, "")
    page = write_run_report(study)
    assert list_page_figures(page) == {"roc", "calibration", "matrices-toy"}
    text = read_page_text(page)
    assert "so it is not explained" in text and "✓ Good" not in text
    unexpected_pattern = (
        "high.order|fuzzy|Zhang|Haufe|ComBat|shuffle|leaving out one site|matched AUC|learning curve|Zalesky"
        "|simulated|Scan quality|Embeddings|Benchmark|claims|family|by sex"
    )
    assert not re.findall(unexpected_pattern, text, re.IGNORECASE)
    assert any(
        line.startswith("  caution: The 95% confidence interval") for line in list_summary_lines(study)
    )


def test_feature_table_with_custom_estimator_and_missing_ages(tmp_path):
    rows = [{"participant_id": f"s{i:02d}", "left": i % 2 + i % 7 / 9, "right": i % 5} for i in range(48)]
    write_tsv(tmp_path / "thickness.tsv", rows)
    method_config = {
        "estimator": "sklearn.linear_model.LogisticRegression",
        "parameters": {"alpha": [0.1, 1], "tol": 0.01},
    }
    changes = {"timeseries": None, "features": {"thickness": str(tmp_path / "thickness.tsv")}}
    cohort = write_study(
        tmp_path, 48, **changes, methods=["own"], recipes={"own": method_config}, schemes=["kfold"]
    )
    write_tsv(
        tmp_path / "participants.tsv",
        [build_participant_row(0) | {"age": None}, *map(build_participant_row, range(1, 48))],
    )
    page = write_run_report(InProcess(tmp_path, cohort, "report"))
    assert list_page_figures(page) == {"roc", "calibration"}
    text = read_page_text(page)
    for phrase in (
        "The method, own, is the estimator sklearn.linear_model.LogisticRegression on the standardised",
        "We fixed tol at 0.01. The inner folds chose alpha (0.1 or 1; most often ",
        "The missing covariates were age for 1 person.",
        "Leading features of the table thickness",
    ):
        assert phrase in text
    assert "onnectivity was" not in text and "fingerprinting" not in text


def test_external_validation_precedes_transfer_result_and_its_baselines(tmp_path, model_directory):
    config = {"predict": {"clinic": {"model": str(model_directory), "cohort": "toy"}}}
    study = create_study(tmp_path, config=config, effect=0.3, borrow=str(model_directory), shares_nobody=True)
    page = write_run_report(study)
    assert "validation-clinic" in list_page_figures(page)
    paths = study.study.paths
    external_auc = read_tsv(paths.get_table_path("validation"))[0]["auc"]
    auc = {row["method"]: row["auc"] for row in read_tsv(paths.get_table_path("diagnosis"))}
    expected_sequence = [
        f"External validation: clinic 48 people {external_auc:.3f}",
        *(
            rf"{auc[name]:.3f} \([^)]+\) AUC, [a-z ]+ \({name}\)"
            for name in ("borrowed", "extended", "lender")
        ),
        "The method, borrowed, is",
        "This is a new model",
        "Compared with training on this cohort alone",
        "Flow of participants",
    ]
    assert re.search(".*?".join(expected_sequence), read_page_text(page))
    lines = list_summary_lines(study)
    assert lines[0].startswith("prediction clinic") and f"AUC = {external_auc:.3f}" in lines[1]


def test_workflow_validates_model_with_withheld_probabilities(tmp_path, model_directory):
    cohort = write_study(tmp_path, 30, positive="autism", methods=[], outcome_pairs={"control": "typical"})
    rows = [build_participant_row(i) | {"group": "typical" if i % 2 else "autism"} for i in range(30)]
    write_tsv(tmp_path / "participants.tsv", rows)
    write_shifted_series(tmp_path, 30)
    jobs = {"clinic": {"model": str(model_directory), "cohort": "toy"}}
    output = run_workflow(tmp_path, {"cohorts": {"toy": cohort}, "predict": jobs}, cores=2)
    assert "result: Tested on 30 people of the cohort toy, the saved model gives AUC = " in output
    assert "caution: This cohort is unlike the training data" in output
    text = open_page(tmp_path / "results/report.html").text
    for phrase in (
        "predicts ASD (positive) against control",
        "is autism (positive) against typical",
        "withheld",
    ):
        assert phrase in text
    assert "validation-clinic.png" in text and "calibration of its probabilities" not in text
    assert "sensitivity (\\%)" in (tmp_path / "results/tables/validation.tex").read_text()


def test_ten_thousand_simulated_participants_at_fifty_sites(tmp_path):
    rng, count = np.random.default_rng(0), 10_000
    y = np.arange(count) % 2
    columns = {"site": [f"site {i // 200}" for i in range(count)], "age": rng.uniform(8, 80, count)}
    participants = build_participants(BINARY_OUTCOME, y, **columns, motion=rng.uniform(0.05, 0.5, count))
    scores = {"extended": y + rng.normal(size=count)}
    page = ScoredCohort(
        tmp_path, BINARY_OUTCOME, participants, scores, ("kfold", "site"), simulated=True
    ).build_page()
    text = read_page_text(page)
    assert "Each of 50 sites left out" in text and "We analysed 10,000 simulated people" in text
    assert text.count("simulated data") == 2  # in the headings of the card and the section
    assert page.stat().st_size < 1e6


def test_cohort_without_usable_scans(tmp_path):
    failed = [Exclusion("sub-01", "the registration failed", "scan")]
    study = ScoredCohort(
        tmp_path, BINARY_OUTCOME, [], {"extended": []}, schemes=(), exclusions=failed, design=None
    )
    write_tsv(study.paths.get_table_path("claims"), [], ["claim"])
    text = read_page_text(write_page(study.paths, study.context, ["claims"], {}))
    assert "Excluded: unusable scan 1 Included 0" in text and "sub-01 the registration failed" in text
    assert "No model was trained on this cohort." in text


def test_image_quality_links_ablations_and_long_tables(tmp_path):
    participants = build_participants(BINARY_OUTCOME, np.arange(60) % 2)
    save_figure(Figure((1, 1)), tmp_path / "scan")
    record = {"route": "T1", "mean_fd": 0.2, "coverage": None, "notes": ["It is short."]}
    write_json(tmp_path / "scan.json", record | {"picture": str(tmp_path / "scan.png")})
    cohort = ScoredCohort(
        tmp_path,
        BINARY_OUTCOME,
        participants,
        dict.fromkeys(("extended", "cpm"), np.random.default_rng(0).normal(size=60)),
        links=[Link("p00000", "p00002", "subject", None, True)],
        exclusions=[Exclusion(f"x{index}", "it moved", "scan") for index in range(2001)],
        quality_record_paths={"p00000": [tmp_path / "scan.json"]},
    )
    design = cohort.context.design
    cohort.context = cohort.context._replace(
        design=design._replace(
            methods={"extended": design.methods["extended"]}, ablations={"cpm": design.methods["cpm"]}
        )
    )
    text = read_page_text(cohort.build_page())
    for phrase in (
        *("59 people, with 60 scans", "p00000 and p00002", "Only the first 2,000 lines are shown."),
        *("went through the T1 image for 1 run", "1 scan: It is short.", "Pictures of the worst scans (1)"),
        "Ablations, on one repeat of cross-validation (1) cpm Connectome-based",
    ):
        assert phrase in text


@pytest.mark.parametrize("is_testable", [True, False])
def test_group_tests_are_described_as_they_ran(tmp_path, is_testable):
    participants = build_participants(BINARY_OUTCOME, np.arange(60) % 2, site=["A"] * 30 + ["B"] * 30)
    cohort = ScoredCohort(tmp_path, BINARY_OUTCOME, participants, {"extended": np.arange(60)})
    cohort.context = cohort.context._replace(design=cohort.context.design._replace(group_tests=True))
    p_values = dict.fromkeys(("p", "p_fwe", "q", "p_nbs"), 0.01 if is_testable else None)
    write_tsv(cohort.context.paths.edges, [{"atlas": "toy", "component": 1} | p_values])
    text = read_page_text(cohort.build_page())
    assert text.count("in a linear model, adjusted for site.") == 2 * is_testable
    assert ("No connection could be tested" in text) != is_testable == ("Zalesky" in text)


def test_benchmarks_claims_and_provenance(tmp_path):
    cohort = ScoredCohort(tmp_path, BINARY_OUTCOME, [], {"extended": []}, schemes=(), design=None)
    paths = cohort.paths
    save_figure(Figure((1, 1)), tmp_path / "curve")
    benchmarks = [
        BenchmarkReportContext(name, "It ran.", [str(tmp_path / "curve")]) for name in ("coil", "tiny")
    ]
    for benchmark in benchmarks:
        write_arrays(paths.get_benchmark_paths(benchmark.name).features, {"summary": np.array("40 rows")})
    row = {"dataset": "coil", "labelled": 2, "sd": 0.01}
    accuracies = [row | {"method": "pca", "accuracy": 0.7}, row | {"method": "sr-ssdr", "accuracy": 0.9}]
    write_tsv(paths.get_table_path("benchmarks-summary"), accuracies)
    claim = {"source": "Sr-SSDR", "claim": "It beats PCA", "data": "coil", "verdict": "held"}
    write_tsv(paths.get_table_path("claims"), [claim])
    page = write_page(
        paths, cohort.context, ["claims", "benchmarks-summary"], {}, benchmarks, commit="abc123"
    )
    for phrase in (
        *("sr-ssdr ( 90.0 ± 1.0% ), pca ( 70.0 ± 1.0% ).", "Benchmark tiny 40 rows Nothing was scored"),
        *("Held in 1 of 1 comparison.", "numpy 2.0, scipy 1.0. Commit abc123."),
    ):
        assert phrase in read_page_text(page)


@pytest.mark.parametrize("has_labels", [True, False])
def test_prediction_on_a_shifted_cohort(tmp_path, model_directory, has_labels):
    config = {"predict": {"clinic": {"model": str(model_directory), "cohort": "toy"}}}
    changes = {} if has_labels else {"columns": {"label": None, "age": "age"}, "positive": None}
    cohort = write_study(tmp_path, 30, methods=[], **changes)
    write_shifted_series(tmp_path, 30)
    text = read_page_text(write_run_report(InProcess(tmp_path, cohort, "report", **config)))
    assert ("External validation: clinic" in text) == has_labels == ("so there is no Brier score" in text)
    assert ("Predictions: clinic" in text) != has_labels


def test_unexplained_multiclass_model_with_a_single_class_site(tmp_path):
    y, sites = np.r_[np.arange(60) % 3, [0] * 6], ["北京"] * 30 + ["复旦"] * 30 + ["C"] * 6
    participants = build_participants(MULTICLASS_OUTCOME, y, site=sites)
    scores = {"extended": np.random.default_rng(0).normal(size=(66, 3))}
    cohort = ScoredCohort(tmp_path, MULTICLASS_OUTCOME, participants, scores, ["site"])
    cohort.context.design.explained_methods.append("extended")
    for name, columns in EXPLANATION_COLUMNS.items():
        write_tsv(cohort.context.paths.get_explanation_path("extended", name), [], columns)
    text = read_page_text(cohort.build_page())
    for phrase in (
        "n for the AUC",
        "better than chance for any one class",
        "[1] 北京; [2] 复旦.",
        "has no point",
    ):
        assert phrase in text


def test_undefined_template_name_raises():
    with pytest.raises(jinja2.UndefinedError, match="misspelt"):
        create_environment().from_string("{% if tables['misspelt'] %}{% endif %}").render(tables={})


def test_each_citation_in_the_report_has_a_reference():
    citation = re.compile(r"\(([A-Z][\w ]+?(?: et al\.)? (?:19|20)\d\d)\b")
    trees = (ast.parse(path.read_text()) for path in (ROOT / "workflow/connembed").rglob("*.py"))
    citations = set()
    for nodes in (list(ast.walk(tree)) for tree in trees):
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        literals = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        citations.update(*(citation.findall(str(node.value)) for node in literals))
    assert "Cameron et al. 2008" in citations and citations <= set(REFERENCES)


def test_preceding_tests_render_every_template_branch(request):
    selected_names = {item.originalname for item in request.session.items if item.path == request.path}
    if any(name.startswith("test_") and name not in selected_names for name in globals()):
        pytest.skip("needs every test of this module")
    assert not (branches := list_unrendered_branches()), "\n".join(branches)
