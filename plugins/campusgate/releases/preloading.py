"""Imports the code of a release's later stages while its exports load, which leaves the interpreter idle."""

import importlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from campusgate import registry
from campusgate.gates.gate import find_gate

# Loading uses these too, and two threads that import one package at once can each be handed a part of it.
SHARED_LIBRARIES = ("pandas", "pyarrow.parquet", "campusgate.sources.ingest")


def import_kind(name: str) -> None:
    """Import what builds and judges a release of this kind."""
    kind = registry.kind(name)
    registry.resolve(kind.build)
    for gate in kind.gates:
        find_gate(gate, name)


@contextmanager
def importing_kind(name: str) -> Iterator[None]:
    """Run `import_kind` beside the block. An import that fails is left for the stage that needs it to report."""
    for library in SHARED_LIBRARIES:
        importlib.import_module(library)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(import_kind, name)
        yield
