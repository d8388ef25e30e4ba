"""A method reruns when its estimator, or a local module that the estimator imports, is edited."""

import sys

import pytest

from helpers.studies import plan_study, write_study

MODULES = {
    "my_model.py": """
import importlib
import my_direct
from my_package.inner import VALUE
lazy import my_lazy
from sklearn.dummy import DummyClassifier

class Model(DummyClassifier):
    def fit(self, X, y):
        import my_deferred, not_installed
        importlib.import_module("my_dynamic")
""",
    "my_direct.py": "import my_indirect, my_namespace.module",
    "my_indirect.py": "import my_direct",
    "my_package/__init__.py": "",
    "my_package/inner.py": "from .sibling import VALUE",
    "my_package/sibling.py": "VALUE = 1",
    **dict.fromkeys(["my_namespace/module.py", "my_lazy.py", "my_deferred.py", "my_dynamic.py"], ""),
}


@pytest.fixture
def serialise_job(tmp_path, monkeypatch):
    """Return a function that gives the text of the rule's param, which Snakemake compares between runs."""
    for name, source in MODULES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    cohort = write_study(tmp_path, methods=["mine"], recipes={"mine": {"estimator": "my_model.Model"}})
    yield lambda: repr(plan_study(tmp_path, cohort).analyses["toy"].method_configs["mine"])
    for name in [name for name in sys.modules if name.startswith("my_")]:
        del sys.modules[name]


def test_each_imported_module_changes_the_method_and_no_other_does(tmp_path, serialise_job):
    serialised_jobs = [serialise_job()]
    (tmp_path / "my_unrelated.py").write_text("# new")
    assert serialise_job() == serialised_jobs[0]
    for name, source in MODULES.items():
        (tmp_path / name).write_text(f"{source}\n# edited\n")
        assert serialise_job() not in serialised_jobs, name
        serialised_jobs.append(serialise_job())
