"""What the report and the data sheet say about a recoding."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from campusgate.anonymity.blocks import share
from campusgate.anonymity.differencing.released_table import ReleasedTable
from campusgate.anonymity.recoding.hierarchy_builders import OTHER
from campusgate.anonymity.recoding.lattice import Lattice, Recoding
from campusgate.anonymity.recoding.representation import LABELLED_SHARE, ROUNDING
from campusgate.gates.context import ReleaseContext
from campusgate.kinds.records.evidence import SavedRecoding
from campusgate.kinds.records.roster import Hierarchies, Roster
from campusgate.leakage.groups import find_groups
from campusgate.reports.blocks import Block, Note, Table, students
from campusgate.warehouse import sql


def summary(context: ReleaseContext, roster: Roster, table: ReleasedTable, saved: SavedRecoding) -> str:
    """What the release holds, in plain words. A mean loss would hide a lost label, so that is said in its place."""
    count = students(table.students.nunique(), context.limits.k)
    if saved.unlabelled:
        detail_lost = "blurred"
    elif saved.loss >= 0.005:
        detail_lost = f"blurred by {saved.loss:.0%}"
    else:
        detail_lost = "hardly blurred" if saved.loss else "as they are"
    said = f"Records of {count} real students under random codes: {_listed(roster.quasi_identifiers)}, {detail_lost}"
    said += f"; and {_listed(roster.sensitive)}." if len(roster.sensitive.columns) else "."
    if saved.unlabelled:
        said += f" Some groups of {_listed(saved.unlabelled)} have lost their labels, and cannot be studied here."
    return said


def plain_loss(lattice: Lattice, found: Recoding) -> float:
    """The mean loss over cells, with every column counting the same."""
    return float(np.mean(list(lattice.losses(found.levels, found.kept).values())))


def lost_labels(lattice: Lattice, found: Recoding) -> list[str]:
    """The equity columns in which a group of k students or more has its label on too few of its rows.

    The group is not named, since it may have lost its label because none of it passed.
    """
    names = []
    for at, (name, column) in enumerate(lattice.columns.items()):
        if at in lattice.equity_columns:
            sizes = np.bincount(column.of_row, lattice.weights)
            has_label = column.is_own[found.levels[:, at], column.of_row]
            labelled = np.bincount(column.of_row, lattice.weights * has_label)
            shown = np.bincount(column.of_row, lattice.weights * (has_label & found.kept))
            lost = (labelled < LABELLED_SHARE * sizes - ROUNDING) | (shown == 0)
            if (lost & (sizes > lattice.demands.k - ROUNDING)).any():
                names.append(name)
    return names


def meanings(roster: Roster, hierarchies: Hierarchies, lattice: Lattice, found: Recoding) -> dict[str, str]:
    """For each listed column, the form in which it leaves."""
    quasi_identifiers = {name: _form(lattice, found, name) for name in lattice.columns}
    return quasi_identifiers | {
        name: "In bands" if name in hierarchies.bands else "As in the exports" for name in roster.sensitive
    }


def notes(context: ReleaseContext, lattice: Lattice, found: Recoding) -> list[str]:
    """What the recipient must know about the recoding before they analyse the file."""
    said = [f"`*` stands for any character or value, and `{OTHER}` for any of the rarer values. Empty is missing."]
    if not found.kept.all():
        said.append("Some rows were left out, unusual ones above all, so totals are a little lower than the true ones.")
    if lattice.outcomes:
        said.append("Groups that are too small, or whose results are too alike, are merged with others or left out.")
    if lattice.privacy.repeated:
        said.append("A student's rows share one code." if lattice.linked else "Each row has its own code.")
    if context.recipient.linkable:
        said.append(
            "A student with one code here has that code in every release to this recipient in which they have one."
        )
    return said


def details(
    context: ReleaseContext, hierarchies: Hierarchies, roster: Roster, lattice: Lattice, found: Recoding
) -> list[Block]:
    """The report's account of how each column was generalised, and what that lost."""
    if not lattice.size:
        return []
    k = context.limits.k
    builders = hierarchies.builders
    rows = [
        [
            name,
            f"built for {builders[name].kind}" if name in builders else "the spec's",
            _form(lattice, found, name),
            share(loss),
        ]
        for name, loss in lattice.losses(found.levels, found.kept).items()
    ]
    if found.caveat:
        proof = f"It is not proven optimal: {found.caveat}."
    elif np.ptp(lattice.importance):
        proof = "The search spared the columns of the declared analyses first."
    else:
        proof = f"No full-domain recoding{' that represents each equity group' * bool(lattice.equity)} loses less."
    suppressed = int((~found.kept).sum()) - found.held_back
    left_out = f"Rows suppressed: {_about(suppressed, k)}"
    if found.held_back:
        left_out += f"; held back for the sake of earlier releases: {_about(found.held_back, k)}"
    blocks: list[Block] = [
        Table(title="What each column lost", header=["Column", "Hierarchy", "What leaves", "Detail lost"], rows=rows),
        Note(
            text=f"The loss is {plain_loss(lattice, found):.3f}, where 0 is every value as it was and 1 is nothing "
            f"left. {proof} {left_out}."
        ),
    ]
    if not found.kept.all() and (rows := _by_group(roster, lattice, found, k)):
        blocks.append(Table(title="Who was left out", header=["Group", "Students", "Left out"], rows=rows))
    return blocks


def _form(lattice: Lattice, found: Recoding, name: str) -> str:
    at = list(lattice.columns).index(name)
    column = lattice.columns[name]
    levels = found.levels[found.kept, at]
    values = column.of_row[found.kept]
    labels = pd.Series(column.labels[levels, values], dtype="str")
    same = column.labels[levels, values] == column.labels[0, values]
    if same.all():
        return "As in the exports"
    if (levels == column.height - 1).all():
        return "Withheld in every row"
    changed = labels[~same].value_counts()
    example = f", such as {changed.index[0]}" if len(changed) and changed.iloc[0] >= lattice.demands.k else ""
    extent = f" in {share(1 - same.mean())} of rows" if same.any() else ""
    return f"Blurred{extent}{example}; {labels.nunique():,} label{'s' * (labels.nunique() != 1)}"


def _by_group(roster: Roster, lattice: Lattice, found: Recoding, k: int) -> list[list[str]]:
    """A row for each equity group, and for each group of the release's own columns that lost k students or more."""
    own = {
        name: values
        for name, values in roster.quasi_identifiers.items()
        if not sql.find_column(str(name), roster.equity)
    }
    rows = []
    for name, values in [*roster.equity.items(), *((name, _with_ends(values)) for name, values in own.items())]:
        groups = find_groups(values, lattice.students, k)
        for at, (group, size) in enumerate(zip(groups.names, groups.sizes, strict=True)):
            lost = len(np.unique(lattice.students[(groups.of_row == at) & ~found.kept]))
            if name in own and lost < k:
                continue
            # A group may have been left out because none of it passed, which its name would then tell.
            label = "one of its groups" if name in own and lattice.outcomes and 2 * lost > size else group
            part = f" ({round(lost / k) * k / size:.0%})" if lost >= k else ""
            rows.append([f"{name}: {label}", _about(size, k), _about(lost, k) + part])
    return rows


def _with_ends(values: pd.Series) -> pd.Series:
    """Numbers as their lowest tenth, their highest tenth and the rest, since suppression falls on the ends."""
    numbers = pd.to_numeric(values, errors="coerce")
    if numbers.count() < values.count() or numbers.nunique() <= 10:
        return values
    place = numbers.rank(pct=True)
    return pd.cut(place, [0, 0.1, 0.9, 1], labels=["the lowest tenth", "the middle", "the highest tenth"]).astype("str")


def _about(count: int, k: int) -> str:
    """Exact counts beside a total would give a small one away."""
    return f"about {round(count / k) * k:,}" if count >= k else students(count, k)


def _listed(names: Iterable[Hashable]) -> str:
    return ", ".join(f"`{name}`" for name in names)
