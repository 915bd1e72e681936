"""Evidence: what a build leaves behind for its gates and for later releases. None of it leaves."""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Any, Self, get_args, get_type_hints

import pandas as pd
from pydantic import BaseModel

from campusgate.gates.candidate import CODE, PRIVATE, Candidate, read_parquet
from campusgate.storage import read_stored


@dataclass(kw_only=True)
class Evidence:
    """A kind subclasses this. Each field is one file: a data frame, a pydantic model, or JSON text; or None."""

    def write(self, candidate: Candidate) -> None:
        """Store every field that is not None in the candidate's private folder."""
        for field in fields(self):
            value = getattr(self, field.name)
            path = candidate.folder / self.path(field.name)
            if isinstance(value, pd.DataFrame):
                value.to_parquet(path, index=False)
            elif value is not None:
                path.write_text(value if isinstance(value, str) else value.model_dump_json(), encoding="utf-8")

    @classmethod
    def of(cls, candidate: Candidate) -> Self:
        """A candidate's evidence. Each field is read when it is first used, since a purge keeps only some."""
        evidence = cls.__new__(cls)
        vars(evidence)["_folder"] = candidate.folder
        return evidence

    @classmethod
    def path(cls, field: str) -> str:
        """Where a field is stored, counted from the candidate's folder, as a `Disclosure` names it."""
        ending = "parquet" if pd.DataFrame in cls._types(field) else "json"
        return f"{PRIVATE}/{field}.{ending}"

    @classmethod
    @cache
    def _types(cls, field: str) -> tuple[Any, ...]:
        declared = get_type_hints(cls)[field]
        return get_args(declared) or (declared,)

    if not TYPE_CHECKING:  # Hidden from the type checker, which would otherwise accept any misspelled field.

        def __getattr__(self, field: str) -> Any:
            if field not in self.__dataclass_fields__:
                raise AttributeError(field)
            value = _read(self._folder / self.path(field), self._types(field))
            setattr(self, field, value)
            return value


@dataclass(kw_only=True)
class RealRowsEvidence(Evidence):
    """What every release of real rows must leave, for differencing."""

    keys: pd.DataFrame  # code and student_id, and term and course where a row has them


@dataclass(kw_only=True)
class EditionEvidence(RealRowsEvidence):
    """What a release of real rows leaves for its next edition, which may repeat the rows of students who have left."""

    ids: pd.DataFrame | None  # each student, with a keyed hash of each of their ids; version 0.1.0 kept none
    withheld: pd.DataFrame | None  # student_id and the protected attributes that stay behind, until a purge

    def with_leavers(self, today: pd.DataFrame) -> pd.DataFrame:
        """`today`'s protected attributes by student_id, and this release's for the students whom that lacks."""
        if self.withheld is None:
            return today
        stored = self.withheld.set_index("student_id").reindex(columns=today.columns)
        leavers = stored[today.index.get_indexer(stored.index) < 0]
        return pd.concat([today, leavers]) if len(leavers) else today


@dataclass(kw_only=True)
class IdentifiedRowsEvidence(Evidence):
    """What every release of identified rows must leave, so that later releases can be judged with it in hand."""

    held: pd.DataFrame  # table_name and student_id, and term and course where that table's rows have them


def rows_for(table: pd.DataFrame, codes: pd.Series) -> pd.DataFrame:
    """The row of a table of evidence for each of `codes`, without the code."""
    return table.set_index(CODE).loc[codes].reset_index(drop=True)


def _read(path: Path, types: tuple[Any, ...]) -> Any:
    if NoneType in types and not path.exists():
        return None
    if pd.DataFrame in types:
        return read_parquet(path)
    if str in types:
        return path.read_text(encoding="utf-8")
    model: type[BaseModel] = types[0]
    if "format" in model.model_fields:
        return model.model_validate(read_stored(path, model.model_fields["format"].default))
    return model.model_validate_json(path.read_bytes())
