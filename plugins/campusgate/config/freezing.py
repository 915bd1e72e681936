"""Settings as a release stores them, so that a default which changes later does not reinterpret the release.

Two things are kept. The resolved settings give every key its value. The stated settings say which keys somebody wrote,
which has a meaning of its own: only a stated limit overrides another, and only stated keys count in a policy's digest.
"""

import json
from functools import lru_cache
from typing import Any, TypeVar

from campusgate.config import original_defaults
from campusgate.config.model import FROZEN, FrozenSection, Settings
from campusgate.config.policy import Policy
from campusgate.config.spec import Spec
from campusgate.storage import check_format

FORMAT = 2  # Format 1 is the stated settings alone, and has no `format` key.

S = TypeVar("S", bound=Settings)


def freeze(settings: Settings) -> str:
    """The JSON in which a release stores its spec or its policy."""
    stated = settings.model_dump(mode="json", exclude_unset=True)
    return json.dumps({"format": FORMAT, "stated": stated, "resolved": settings.model_dump(mode="json")})


def read_spec(content: bytes | str) -> Spec:
    """The spec in a release's `spec.json`, with the defaults of the day on which it was stored."""
    stored = json.loads(content)
    if "format" not in stored:
        return _restored(Spec, stored, original_defaults.resolve_spec(stored))
    check_format(stored["format"], FORMAT, "The release's spec")
    return _restored(Spec, stored["stated"], stored["resolved"])


@lru_cache(maxsize=16)  # Years of releases share a few policies, and `verify` reads that of each.
def read_policy(content: bytes | str) -> Policy:
    """The policy in a release's `policy.json`, with the defaults of the day on which it was stored."""
    stored = json.loads(content)
    if "format" not in stored:
        return _restored(Policy, stored, original_defaults.resolve_policy(stored))
    check_format(stored["format"], FORMAT, "The release's policy")
    return _restored(Policy, stored["stated"], stored["resolved"])


def _restored(model: type[S], stated: dict[str, Any], resolved: dict[str, Any]) -> S:
    return model.model_validate(_marked(resolved, stated), context={FROZEN: True})


def _marked(resolved: Any, stated: Any) -> Any:
    """`resolved`, in which each mapping knows which of its keys `stated` has. None states nothing."""
    if isinstance(resolved, dict):
        stated = stated or {}
        values = {key: _marked(value, stated.get(key)) for key, value in resolved.items()}
        return FrozenSection(values, stated=set(stated))
    if isinstance(resolved, list):
        stated = stated or [None] * len(resolved)
        return [_marked(value, written) for value, written in zip(resolved, stated, strict=True)]
    return resolved
