"""A hash of a user's modules, so that a method reruns when its estimator is edited."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


def compute_source_hash(module_names: Iterable[str]) -> str:
    """Hash the top-level packages of `module_names`, and each local one that they import, directly or not.

    A package is hashed whole, which covers its relative imports. Local means outside `site-packages`.
    """
    roots = {name.partition(".")[0] for name in module_names}
    visited, pending, digests = {"connembed", *sys.stdlib_module_names} - roots, list(roots), []
    while pending:
        if (name := pending.pop()) in visited:
            continue
        visited.add(name)
        for location in _find_locations(name):
            is_local = {"site-packages", "dist-packages"}.isdisjoint(location.parts)
            files = location.rglob("*.py") if location.is_dir() else [location]
            for file in filter(Path.is_file, files) if is_local or name in roots else ():
                digests.append(hashlib.sha256(source := file.read_bytes()).digest())
                pending += _find_imported_packages(source) if is_local else ()
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:16]


def _find_locations(name: str) -> list[Path]:
    """Return the file of the top-level module `name`, or its directories, without importing it."""
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(name):
            return [Path(path) for path in spec.submodule_search_locations or [spec.origin or ""] if path]
    return []


def _find_imported_packages(source: bytes) -> Iterator[str]:
    """Yield the top-level names that `source` imports anywhere, by statement or by a literal name."""
    with suppress(SyntaxError, ValueError):  # a compiled extension, or a file that is never imported
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import(names=aliases):
                    yield from (alias.name.partition(".")[0] for alias in aliases)
                case ast.ImportFrom(module=str(module), level=0):
                    yield module.partition(".")[0]
                case ast.Call(args=[ast.Constant(value=str(module)), *_]) if "import" in ast.unparse(
                    node.func
                ):
                    yield module.partition(".")[0]
