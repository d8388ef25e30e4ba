"""Planning the imaging jobs."""

import subprocess
import sys


def test_planning_imports_no_slow_library():
    modules = ", ".join(
        f"connembed.{name}" for name in ("imaging.plan", "datasets.atlases", "datasets.simulated")
    )
    slow_libraries = {"scipy", "nibabel", "pandas", "matplotlib", "pooch", "requests", "nilearn"}
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True
    )
    assert not slow_libraries & set(loaded.split())
