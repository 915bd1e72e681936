"""Imported once by a worker, so that the tasks that it forks need not each spend seconds on imports."""

import gc
import importlib
import pkgutil

from campusgate import registry
from campusgate.releases.preloading import import_kind

# Numerical libraries' thread pools do not survive a fork, so nothing here may compute.
LIBRARIES = (
    "pandas",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "lightgbm",
    "matplotlib.figure",
    "matplotlib.backends.backend_svg",
    "scipy.stats",
    "sqlalchemy.dialects.postgresql",
)
PACKAGES = ("airflow", "gates", "quality", "releases", "releases.asking", "sources", "sources.formats")
NOT_FOR_TASKS = {"executor", "logins", "pages", "plugin", "request_pages", "request_runs", "responses"}
NOT_FOR_TASKS |= {"lineage"}  # It needs the OpenLineage provider, which is optional.

for name in LIBRARIES:
    importlib.import_module(name)
for name in (f"campusgate.{package}" for package in PACKAGES):
    for module in pkgutil.iter_modules(importlib.import_module(name).__path__):
        if module.name not in NOT_FOR_TASKS:
            importlib.import_module(f"{name}.{module.name}")
for name in registry.kinds():
    import_kind(name)
gc.freeze()  # Otherwise each task's first collection would walk, and so copy, all of it.
