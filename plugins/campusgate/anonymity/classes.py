"""A table's classes, counted in DuckDB."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from campusgate.errors import BadInput
from campusgate.warehouse import sql

if TYPE_CHECKING:
    import pandas as pd

_serial = itertools.count()


class Classes:
    """The distinct rows of `relation`, ready to be grouped by any of `columns`.

    Without `person`, each row is a student. Rows that share a value of `link` are seen together: two students then
    look alike only if they have the same rows, as many times each.
    """

    def __init__(
        self,
        connection: sql.Connection,
        relation: str,
        columns: Sequence[str],
        person: str | None = None,
        link: str | None = None,
    ) -> None:
        self.connection, self.table = connection, f"classes_{next(_serial)}"
        self.aliases = {column: f"c{at}" for at, column in enumerate(dict.fromkeys(columns))}
        self.repeated = self.linked = False
        self._answers: dict[str, dict[int, int]] = {}
        chosen = [f"{sql.name(column)} AS {alias}" for column, alias in self.aliases.items()]
        if person is None:
            self._store(f"SELECT {', '.join([*chosen, 'count(*) AS n'])} FROM {relation} GROUP BY ALL")
            return
        self.link = "who" if link in {None, person} else "link"
        chosen += [f"{sql.name(person)} AS who", "1::TINYINT AS n"]
        if link and link != person:
            chosen.append(f"{sql.name(link)} AS link")
        self._store(f"SELECT {', '.join(chosen)} FROM {relation}")
        rows, known, people = sql.row(connection, f"SELECT count(*), count(who), count(DISTINCT who) FROM {self.table}")
        if known < rows:
            raise BadInput(f"{person!r} is empty in {rows - known:,} rows, so whose they are is unknown. Fill it in.")
        self.repeated = people < rows
        if self.repeated and link:
            self.linked = link == person or self._scalar("count(DISTINCT link)") < rows
        if not self.repeated:
            self._store(f"SELECT {', '.join([*self.aliases.values(), 'count(*) AS n'])} FROM {self.table} GROUP BY ALL")

    @cached_property
    def rows(self) -> int:
        return self._scalar("coalesce(sum(n), 0)")

    @cached_property
    def people(self) -> int:
        return self._scalar("count(DISTINCT who)") if self.repeated else self.rows

    @cached_property
    def stored(self) -> int:
        """The rows that each query has to read."""
        return self._scalar("count(*)")

    @property
    def headcount(self) -> str:
        """The SQL aggregate that counts people."""
        return "count(DISTINCT who)" if self.repeated else "sum(n)"

    def keyed(self, columns: Sequence[str]) -> tuple[str, str]:
        """A relation of the rows, and its columns that tell their classes apart."""
        if self.linked:
            return self.with_together(self.table, columns, "look"), "look"
        return (self.table, self._listed(columns)) if columns else (f"(SELECT *, 0 AS look FROM {self.table})", "look")

    def with_together(self, relation: str, columns: Sequence[str], name: str) -> str:
        """`relation` with a column that is equal for codes with equal collections of rows."""
        sums = f"SELECT {self.link}, {self._together(columns)} AS {name} FROM {self.table} GROUP BY {self.link}"
        return f"(FROM {relation} JOIN ({sums}) USING ({self.link}))"

    def _together(self, columns: Sequence[str]) -> str:
        return f"sum(hash(hash({self._listed(columns)}, 1))::HUGEINT)"

    def sizes(self, columns: Sequence[str], singly: bool = False) -> dict[int, int]:
        """For each size, the people whose smallest class has it. `singly` judges linked rows one by one."""
        return self._sizes(self._listed(columns), self._together(columns) if self.linked and not singly else None)

    def share_below(self, columns: Sequence[str], k: int) -> float:
        """It only explains a verdict, so classes go by a hash, which is several times faster to count."""
        sizes = self.sizes(columns) if self.linked else self._sizes(f"hash({self._listed(columns)})", None)
        return below(sizes, k) / max(self.people, 1)

    def _sizes(self, key: str, together: str | None) -> dict[int, int]:
        looks = (
            f"SELECT who, {together} AS look FROM {self.table} GROUP BY who, {self.link}"
            if together
            else f"SELECT {'who' if self.repeated else 'n'}, row({key}) AS look FROM {self.table}"
        )
        if not self.repeated or (together and self.link == "who"):
            # Everyone is in one class.
            sizes = f"SELECT {'count(*)' if together else 'sum(n)'} AS size FROM ({looks}) GROUP BY look"
            query = f"SELECT size, sum(size) FROM ({sizes}) GROUP BY size"
        else:
            query = f"""
                WITH looks AS MATERIALIZED (SELECT DISTINCT * FROM ({looks})),
                sizes AS (SELECT look, count(*) AS size FROM looks GROUP BY look)
                SELECT size, count(*) FROM (SELECT min(size) AS size FROM looks JOIN sizes USING (look) GROUP BY who)
                GROUP BY size
            """
        if query not in self._answers:
            self._answers[query] = dict(self.connection.execute(query).fetchall())
        return self._answers[query]

    def _listed(self, columns: Sequence[str]) -> str:
        return ", ".join(sorted({self.aliases[column] for column in columns})) or "0"

    def _store(self, query: str) -> None:
        self.connection.execute(f"CREATE OR REPLACE TEMP TABLE {self.table} AS {query}")

    def _scalar(self, aggregate: str) -> int:
        return sql.scalar(self.connection, f"SELECT {aggregate} FROM {self.table}")


def below(sizes: dict[int, int], k: int) -> int:
    return sum(people for size, people in sizes.items() if size < k)


@contextmanager
def classes_of(
    table: "pd.DataFrame", columns: Sequence[str], person: str | None = None, link: str | None = None
) -> Iterator[Classes]:
    """The classes of a data frame."""
    names = list(dict.fromkeys(name for name in [*columns, person, link] if name is not None))
    # SQL would take names that differ only in case for one.
    plain = {name: f"column{at}" for at, name in enumerate(names)}
    with sql.connect() as connection:
        connection.register("frame", table[names].rename(columns=plain) if names else table.iloc[:, :0].assign(row=0))
        classes = Classes(
            connection, "frame", [plain[name] for name in columns], person and plain[person], link and plain[link]
        )
        classes.aliases = {name: classes.aliases[plain[name]] for name in columns}
        yield classes
