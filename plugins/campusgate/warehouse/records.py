"""The JSON files in which the workspace describes what it has loaded."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from campusgate.storage import check_format

Record = TypeVar("Record", bound=BaseModel)


def read_record(model: type[Record], path: Path) -> Record:
    """Its format is checked first, since a newer one may have another shape."""
    stored = json.loads(path.read_bytes())
    check_format(stored["format"], model.model_fields["format"].default, path)
    return model.model_validate(stored)
