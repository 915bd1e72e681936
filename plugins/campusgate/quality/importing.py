"""Imports Great Expectations, which takes seconds, while DuckDB loads the exports that it will validate."""

import importlib
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# pandas is first, so that a loader that needs it too waits for the whole package and not for a part.
LIBRARIES = ("pandas", "great_expectations", "duckdb_engine")
# The loader gives up the interpreter for each block that it reads, and by default waits 5 ms to get it back.
SWITCH_SECONDS = 0.0001


@contextmanager
def importing_validator() -> Iterator[None]:
    """Import it in a thread of its own, which has ended when the block has."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    usual = sys.getswitchinterval()
    importer = threading.Thread(target=_import_libraries, name="campusgate-imports")
    sys.setswitchinterval(SWITCH_SECONDS)
    importer.start()
    try:
        yield
    finally:
        importer.join()
        sys.setswitchinterval(usual)


def _import_libraries() -> None:
    for name in LIBRARIES:
        with suppress(ImportError):  # The quality gate will say so.
            importlib.import_module(name)
