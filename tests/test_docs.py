"""The manual's examples run, its configs are valid, and its links lead somewhere."""

import re

import pytest
import yaml

from connembed.config.loader import load_config
from helpers.studies import ROOT

PAGES = [ROOT / "README.md", ROOT / "config/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
        if "aucs" in names:
            assert names["aucs"].mean() > 0.6
    assert "aucs" in names or page.name != "python.md"


def test_every_config_in_the_manual_and_the_config_folder_is_valid():
    texts = [block for page in PAGES for block in blocks(page, "yaml")]
    texts += [file.read_text() for file in ROOT.glob("config/*.yaml")]
    configs = [config for config in map(yaml.safe_load, texts) if config.keys() & {"cohorts", "benchmarks"}]
    assert len(configs) > 10
    for config in configs:
        load_config(config)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
