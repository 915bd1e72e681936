"""The codes that stand for students in what leaves. They are random, so nothing leads from a code to an id."""

import json
import secrets

import pandas as pd

from campusgate.gates.candidate import CODE
from campusgate.gates.case import Case
from campusgate.storage import digest, read_stored, write_text

CODES_FORMAT = 1


def codes_for(case: Case, keys: pd.DataFrame) -> pd.Series:
    """A code for each row of `keys`: student_id, and whatever else tells a student's rows apart.

    A linkable recipient gets the same code again: the student's own if they have one row, and else the row's.
    """
    codes = _stored(case, keys) if case.recipient.linkable else random_codes(len(keys))
    return pd.Series(codes, index=keys.index, name=CODE, dtype="str")


def random_codes(count: int) -> list[str]:
    """Letters only, so that no spreadsheet takes a code for a number."""
    letters = secrets.token_hex(8 * count).translate(str.maketrans("0123456789", "ghjkmnpqrs"))
    return [letters[start : start + 16] for start in range(0, len(letters), 16)]


def _stored(case: Case, keys: pd.DataFrame) -> list[str]:
    """Kept under keyed digests, so that the file alone names nobody."""
    workspace, recipient = case.snapshot.workspace, case.spec.recipient
    keys = keys[["student_id", *sorted(keys.columns.drop("student_id"))]].astype("str")
    several = keys["student_id"].duplicated(keep=False)
    turns = keys.groupby(list(keys), dropna=False).cumcount()
    owners = [
        workspace.derive("code", recipient, *((*key, str(turn)) if apart else key[:1]))[:16].hex()
        for key, turn, apart in zip(keys.itertuples(index=False), turns, several, strict=True)
    ]
    path = workspace.folder("codes") / f"{digest(recipient)[:16]}.json"
    with workspace.lock(f"codes-{path.stem}"):
        codes: dict[str, str] = read_stored(path, CODES_FORMAT)["codes"] if path.exists() else {}
        if new := [owner for owner in owners if owner not in codes]:
            codes.update(zip(new, random_codes(len(new)), strict=True))
            write_text(path, json.dumps({"format": CODES_FORMAT, "codes": codes}))
    return [codes[owner] for owner in owners]
