"""The code hash covers exactly the modules that grimp's import graph reaches."""

import ast
import importlib.util
from pathlib import Path

import grimp
import pytest

from connembed.storage.code_hash import find_imported_files
from helpers.studies import ROOT

SCRIPTS = sorted(ROOT.glob("workflow/scripts/*.py"))


@pytest.fixture(scope="module")
def import_graph():
    return grimp.build_graph("connembed", cache_dir=None)


def list_imported_names(script):
    for node in ast.walk(ast.parse(script.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_hash_of_every_script_matches_the_import_graph(import_graph):
    assert len(SCRIPTS) > 20
    for script in SCRIPTS:
        names = [name for name in list_imported_names(script) if name.partition(".")[0] == "connembed"]
        direct = {name if name in import_graph.modules else name.rpartition(".")[0] for name in names}
        modules = direct.union(*map(import_graph.find_upstream_modules, direct))
        expected = {Path(importlib.util.find_spec(module).origin) for module in modules}
        assert expected, script.name
        assert find_imported_files(script) == expected | {script}, script.name


def test_lazy_imports_and_reexports_are_followed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("lazy from connembed.embedding import TSKEmbedding")
    assert ROOT / "workflow/connembed/embedding/semisupervised/base.py" in find_imported_files(script)
