"""Protects four tables of MIDFIELD's entrants as users do, beside the cells that GaussSuppression 1.2.3 hides.

Each published table is then attacked by linear programmes that share no code with the package.

python benchmarks/suppression.py MIDFIELD_FOLDER [--tables 1 2] [--doors tabulate release] [--no-check]
"""

import argparse
import resource
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import yaml
from harness import header, row
from scipy import sparse
from scipy.optimize import linprog

from campusgate import releases
from campusgate.checks import tabulating
from campusgate.kinds.statistics import protection
from campusgate.kinds.statistics.reader import layer
from campusgate.workspace import Workspace

K = 10
TOTAL = "Total"
TABLES = {
    1: (["field", "race", "sex"], 58),
    2: (["institution", "field", "race", "sex"], 291),
    3: (["institution", "programme", "race", "sex"], 1344),
    4: (["institution", "field", "race", "sex", "year"], 2015),
}


def entrants(folder: Path) -> pd.DataFrame:
    """Each student, with the programme and the year of their first term."""
    terms = pd.read_csv(folder / "term.csv.gz", dtype=str, usecols=["mcid", "term", "cip6"])
    first = terms.sort_values(["mcid", "term"]).drop_duplicates("mcid")
    rows = pd.read_csv(folder / "student.csv.gz", dtype=str).merge(first, on="mcid")
    rows = rows.assign(
        student_id=rows.mcid, field=rows.cip6.str[:2], programme=rows.cip6.str[:4], year=rows.term.str[:4]
    )
    return rows[["student_id", "institution", "field", "programme", "race", "sex", "year"]]


def by_tabulate(export: Path, by: list[str]) -> pd.Series:
    """The counts that `campusgate tabulate` publishes, missing where they are hidden."""
    cells = tabulating.tabulate_file(export, [name.replace("programme", "field/programme") for name in by]).cells
    if "programme" in by:
        cells["programme"] = cells["programme"].mask(cells["programme"] == TOTAL, cells["field"])
    return pd.to_numeric(cells.set_index(by)["students"], errors="coerce")


def by_release(export: Path, by: list[str]) -> pd.Series:
    """The same from a statistics release, which leaves out the empty cells that it does not hide."""
    workspace = Workspace(export.parent / "home")
    policy = {"recipients": {"press": {"destination": str(export.parent / "outbox")}}}
    (workspace.folder() / "policy.yml").write_text(yaml.safe_dump(policy))
    options: dict[str, object] = {"kind": "statistics", "analyses": [{"name": "table", "by": by}]}
    if "programme" in by:
        fields = export.parent / "fields.csv"
        pd.read_csv(export, dtype=str)[["programme", "field"]].drop_duplicates().to_csv(
            fields, sep=";", header=False, index=False
        )
        options["hierarchies"] = {"programme": str(fields)}
    sources = [{"format": "table", "table": "students", "path": str(export)}]
    spec = export.parent / "table.yml"
    request = {"name": "table", "purpose": "A benchmark", "recipient": "press", "requester": "ana"}
    spec.write_text(yaml.safe_dump(request | {"sources": sources, "release": options}))
    release = releases.run(spec, workspace)
    assert release.state == "awaiting_approval", [result.summary for result in release.results if result.blocks]
    return release.candidate.read("table").set_index(by)["students"].astype(float)


DOORS = {"tabulate": (by_tabulate, tabulating, tabulating), "release": (by_release, protection, layer)}


def true_counts(rows: pd.DataFrame, by: list[str]) -> pd.Series:
    """Every cell and margin that has students."""
    rows = rows.assign(**{TOTAL: TOTAL})
    levels = [[name, "field", TOTAL] if name == "programme" else [name, TOTAL] for name in by]
    return pd.concat(rows[list(columns)].set_axis(by, axis=1).value_counts() for columns in product(*levels))


def parts_of_margins(cells: pd.MultiIndex) -> sparse.csr_array:
    """For each margin, the cells that add up to it along one dimension. An inner cell has none."""
    labels = cells.to_frame(index=False)
    found = sparse.csr_array((len(cells), len(cells)))
    for name, own in labels.items():
        parents = own.str[:2].where(own.str.len() == 4, TOTAL) if name == "programme" else TOTAL
        totals = cells.get_indexer(pd.MultiIndex.from_frame(labels.assign(**{name: parents})))
        parts = np.flatnonzero((own != TOTAL) & (np.diff(found.indptr) == 0)[totals])
        found += sparse.csr_array((np.ones(len(parts)), (totals[parts], parts)), shape=found.shape)
    return found


def narrowed(published: pd.Series, truth: pd.Series, *, knows_who_is_there: bool) -> int:
    """How many small counts have under four values, over all the tables that agree with the published one.

    A reader who `knows_who_is_there` knows of each hidden cell whether it has students. The other knows that only of
    the margins by one or two columns, where no empty cell is ever hidden.
    """
    cells = pd.MultiIndex.from_product([truth.index.unique(name) for name in truth.index.names])
    counts = truth.reindex(cells, fill_value=0).to_numpy()
    shown = published.reindex(cells, fill_value=0).to_numpy()
    hidden = np.isnan(shown)
    assert (shown == counts)[~hidden].all()
    is_coarse = (cells.to_frame() != TOTAL).sum(axis=1).to_numpy() <= 2
    room_to_fall = counts - ((counts > 0) & (knows_who_is_there | is_coarse | (counts[hidden] > 0).all()))

    # The unknowns are the changes to the hidden inner cells. A hidden margin follows them, and a shown one stays still.
    parts = parts_of_margins(cells)
    inner = np.flatnonzero(hidden & (np.diff(parts.indptr) == 0))
    follows = level = sparse.eye_array(len(cells), format="csr")[:, inner]
    while (level := sparse.diags_array(hidden * 1.0) @ parts @ level).count_nonzero():
        follows = follows + level
    still = (parts @ follows)[np.flatnonzero(~hidden)]
    floored = np.flatnonzero(follows @ room_to_fall[inner] > room_to_fall)
    small = hidden & (counts > 0) & (counts < K)
    ends = np.zeros((2, len(cells)))

    def push(weights: np.ndarray, *, is_exact: bool = False) -> None:
        most = np.where(weights > 0, ends[0] + 3, counts.max())[inner]
        with warnings.catch_warnings(action="ignore"):  # SciPy warns of the option that it passes on to HiGHS.
            found = linprog(
                -weights @ follows,
                A_ub=-follows[floored],
                b_ub=room_to_fall[floored],
                A_eq=still,
                b_eq=np.zeros(still.shape[0]),
                bounds=np.column_stack([-room_to_fall[inner], most]),
                method="highs-ipm",
                options={} if is_exact else {"run_crossover": "off"},
            )
        if found.success:
            changes = follows @ found.x
            assert abs(still @ found.x).max() < 1e-5
            assert (changes + room_to_fall).min() > -1e-5
            ends[0] = np.minimum(ends[0], np.ceil(changes - 1e-6))
            ends[1] = np.maximum(ends[1], np.floor(changes + 1e-6))

    def narrow() -> np.ndarray:
        return small & (ends[1] - ends[0] < 3)

    random = np.random.default_rng(0)
    idle_rounds = 0
    while idle_rounds < 4 and (before := narrow().sum()):
        falls = (ends[0] > -room_to_fall) & (random.random(len(cells)) < 0.5)
        push(
            narrow()
            * np.where(falls, -1, 1)
            * random.lognormal(0, 1.5, len(cells))
            / np.diff(follows.indptr).clip(min=1)
        )
        idle_rounds = idle_rounds + 1 if narrow().sum() == before else 0
    for cell, sign in product(np.flatnonzero(narrow()), (-1, 1)):
        if narrow()[cell]:
            push(sign * (np.arange(len(cells)) == cell), is_exact=True)
    return int(narrow().sum() + ((shown > 0) & (shown < K)).sum())


@contextmanager
def clocked(module: object, name: str) -> Iterator[list[float]]:
    """The seconds of each call to one of the package's functions."""
    function: Callable[..., object] = getattr(module, name)
    seconds = []

    def timed(*arguments: object, **options: object) -> object:
        started = time.perf_counter()
        result = function(*arguments, **options)
        seconds.append(time.perf_counter() - started)
        return result

    with mock.patch.object(module, name, timed):
        yield seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", type=int, nargs="+", default=list(TABLES))
    parser.add_argument("--doors", nargs="+", choices=list(DOORS), default=list(DOORS))
    parser.add_argument("--no-check", action="store_true", help="Leave out the independent attack, which is slow.")
    arguments = parser.parse_args()
    everyone = entrants(arguments.folder)
    header(
        "Table", "Door", "Small", "Further hidden", "GaussSuppression", "Protect", "Audit", "Whole", "Peak", "Narrowed"
    )
    for number, door in product(arguments.tables, arguments.doors):
        by, peer = TABLES[number]
        rows = everyone[everyone.year.between("2000", "2009")] if "year" in by else everyone
        publish, chooser, auditor = DOORS[door]
        with tempfile.TemporaryDirectory() as folder:
            export = Path(folder) / "students.csv"
            rows.to_csv(export, index=False)
            started = time.perf_counter()
            with clocked(chooser, "choose_hidden") as choosing, clocked(auditor, "audit") as auditing:
                published = publish(export, by)
            times = [f"{seconds:.1f} s" for seconds in (sum(choosing), sum(auditing), time.perf_counter() - started)]
        peak = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB"
        truth = true_counts(rows, by)
        further = (published.reindex(truth.index).isna() & (truth >= K)).sum()
        left = "" if arguments.no_check else narrowed(published, truth, knows_who_is_there=door == "release")
        row(number, door, (truth < K).sum(), further, peer, *times, peak, left)


if __name__ == "__main__":
    main()
