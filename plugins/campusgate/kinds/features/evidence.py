"""What a features release discloses, and what it leaves behind for its gates."""

from dataclasses import dataclass

import pandas as pd

from campusgate.disclosure import CROSSWALK, DisclosedTable, Disclosure, Form
from campusgate.gates.evidence import EditionEvidence
from campusgate.kinds.features.options import FeaturesOptions

TABLE = "features"


@dataclass(kw_only=True)
class FeaturesEvidence(EditionEvidence):
    """Each of its own tables but `real` has the code of the outgoing row."""

    uncensored: pd.DataFrame
    uncensored_scores: pd.DataFrame  # the chance of each target, predicted out of fold from the uncensored features
    trained_on: pd.DataFrame  # the rows whose targets the censor learned
    real: pd.DataFrame | None  # by student_id, the whole cohort's own values of the columns that leave
    censor: str | None  # as `censoring.saving` writes it


def disclosure_of(options: FeaturesOptions) -> Disclosure:
    """Real rows, of which a reader may know the attributes but not the features."""
    table = DisclosedTable(
        name=TABLE,
        quasi_identifiers=options.attributes,
        outcomes=options.outcome_columns,
        classes_are_known=False,
        generalisations=None,
    )
    return Disclosure(
        form=Form.REAL_ROWS,
        students=CROSSWALK,
        shows=[table],
        privacy_cost=None,
        read_later=[FeaturesEvidence.path("keys")],
    )
