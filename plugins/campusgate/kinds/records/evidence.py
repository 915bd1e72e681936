"""What a records release discloses, and what it leaves behind for its gates and its later editions."""

from dataclasses import dataclass

import pandas as pd
from pydantic import BaseModel, Field

from campusgate.anonymity.recoding.hierarchy_builders import HierarchyBuilder
from campusgate.disclosure import CROSSWALK, DisclosedTable, Disclosure, Form
from campusgate.gates.evidence import EditionEvidence
from campusgate.gates.shared.prior_releases import GENERALISATIONS_FORMAT
from campusgate.kinds.records.options import RecordsOptions

TABLE = "records"


class SavedRecoding(BaseModel):
    """How the columns were generalised."""

    format: int = GENERALISATIONS_FORMAT
    ladders: dict[str, HierarchyBuilder] = Field(default_factory=dict)  # the stored key of the hierarchy builders
    levels: dict[str, int] = Field(default_factory=dict)  # empty for a local recoding
    covers: dict[str, list[tuple[str | None, str | None]]] = Field(default_factory=dict)
    loss: float = 0.0
    caveat: str = ""
    limited_by: str | None = None  # the protected attribute for whose sake finer recodings were passed over
    unlabelled: list[str] = Field(default_factory=list)  # the equity columns in which a group of k lost its label


@dataclass(kw_only=True)
class RecordsEvidence(EditionEvidence):
    population: pd.DataFrame  # by code, how many students of the snapshot its labels would fit
    unblurred: pd.DataFrame  # student_id and the listed columns, before generalisation and suppression
    recoding: SavedRecoding


def disclosure_of(options: RecordsOptions) -> Disclosure:
    """Real rows, whose quasi-identifiers a reader may know."""
    recoding = RecordsEvidence.path("recoding")
    table = DisclosedTable(
        name=TABLE,
        quasi_identifiers=options.quasi_identifiers,
        outcomes=options.sensitive,
        classes_are_known=True,
        generalisations=recoding,
    )
    return Disclosure(
        form=Form.REAL_ROWS,
        students=CROSSWALK,
        shows=[table],
        privacy_cost=None,
        read_later=[RecordsEvidence.path("keys"), recoding],
    )
