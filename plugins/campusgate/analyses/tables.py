"""Tables of counts, rates, means and medians, with every margin.

A student counts once in each cell in which they have a row, with the mean of their rows there. So where students have
several rows, a margin can be smaller than the sum of its cells.
"""

import pandas as pd

from campusgate.analyses import values
from campusgate.config.analysis import Analysis
from campusgate.warehouse import sql

TOTAL = "Total"
MISSING = "(missing)"
STUDENTS = "students"
_AGGREGATES = {"rate": "avg", "mean": "avg", "median": "median"}


def dimension(rows: pd.DataFrame, name: str) -> pd.Series:
    """A `by` column as text. Missing is a value of its own, and no value can be taken for a margin."""
    labels = values.labels(values.column_of(rows, name)).fillna(MISSING)
    clashing = [label for label in labels.unique() if label.casefold() == TOTAL.casefold()]
    return labels.replace(clashing, f"{TOTAL} (a value)") if clashing else labels


def tabulate(rows: pd.DataFrame, students: pd.Series, analysis: Analysis) -> pd.DataFrame:
    """The table that `analysis` declares, from `rows` and the student behind each. Empty cells have no row.

    Its columns are those of `by`, with `Total` in the margins, and `students`. Each statistic adds three: its value
    (`passed_rate`), how many students have one (`passed_rate_students`), and the standard error of their mean
    (`passed_rate_std_error`). Raises `Unestimable` if a column is absent or of the wrong sort.
    """
    # Plain names, since SQL would take names that differ only in case for one.
    frame = pd.DataFrame({"student": pd.factorize(students)[0]}, index=rows.index)
    dimensions = [f"by{at}" for at in range(len(analysis.by))]
    categories = []
    for alias, name in zip(dimensions, analysis.by, strict=True):
        frame[alias], own = pd.factorize(dimension(rows, name), sort=True)
        categories.append(own.append(pd.Index([TOTAL])))
    names = [*analysis.by, STUDENTS]
    own_means = []
    figures = ["count(*)"]
    for at, (column, statistic) in enumerate(analysis.statistics):
        alias = f"value{at}"
        frame[alias] = values.indicator(rows, column) if statistic == "rate" else values.numbers(rows, column)
        own_means.append(f"avg({alias}) AS {alias}")
        figures += [f"{_AGGREGATES[statistic]}({alias})", f"count({alias})"]
        figures.append(f"stddev_samp({alias}) / sqrt(count({alias}))")
        names += [f"{column}_{statistic}{ending}" for ending in ("", "_students", "_std_error")]
    if len(set(names)) < len(names):
        raise values.Unestimable("a `by` column has the name of one of the table's figures")

    listed = ", ".join(dimensions)
    cube = f"CUBE({listed})" if dimensions else "()"
    if frame["student"].is_unique:
        source = "frame"
        groups = cube
    else:
        source = f"(SELECT {', '.join([*dimensions, 'student', *own_means])} FROM frame GROUP BY student, {cube})"
        groups = listed or "()"
    labels = [f"coalesce({alias}, -1)" for alias in dimensions]
    order = f"ORDER BY {', '.join(f'{alias} NULLS LAST' for alias in dimensions)}" if dimensions else ""
    with sql.connect() as connection:
        connection.register("frame", frame)
        query = f"SELECT {', '.join([*labels, *figures])} FROM {source} GROUP BY {groups} HAVING count(*) > 0 {order}"
        table = connection.execute(query).df().set_axis(names, axis=1)
    for name, own in zip(analysis.by, categories, strict=True):
        table[name] = own[table[name]]
    return table
