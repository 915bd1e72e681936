"""The institution's rules: who may receive data, who approves, and within which limits."""

import base64
import binascii
import os
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationInfo, model_validator

from campusgate.config.limits import Limits
from campusgate.config.model import LocalPath, OneOrMore, Settings, Text, beside_file, load
from campusgate.config.source import SourceRules
from campusgate.storage import digest
from campusgate.workspace import Workspace


def _folder_or_url(destination: str, info: ValidationInfo) -> str:
    return destination if "://" in destination else str(beside_file(destination, info))


def _ed25519_key(text: str) -> str:
    try:
        raw = base64.b64decode(text, validate=True)
    except binascii.Error:
        raw = b""
    if len(raw) != 32:
        raise ValueError("not a public key; paste the one that `campusgate keygen` prints")
    # Respelled, so that one key cannot stand under two names.
    return base64.b64encode(raw).decode()


class Recipient(Settings):
    destination: Annotated[Text, AfterValidator(_folder_or_url)] | None = None
    disclose: OneOrMore[Text] = Field(default_factory=list)
    limits: Limits = Limits()
    linkable: bool = False
    public: bool = False
    destroy_after_days: int | None = Field(None, ge=1, le=36500)


class Reviewer(Settings):
    airflow_user: Text | None = None
    public_key: Annotated[Text, AfterValidator(_ed25519_key)] | None = None


class Policy(Settings):
    recipients: dict[Text, Recipient] = Field(default_factory=dict)
    reviewers: dict[Text, Reviewer] = Field(default_factory=dict)
    sources: SourceRules = SourceRules()
    opt_outs: LocalPath | None = None
    protect: OneOrMore[Text] = Field(default=["gender"])
    equity: OneOrMore[Text] = Field(default=["gender", "race", "ethnicity", "disability"])
    outcomes: OneOrMore[Text] = Field(default=["passed", "withdrew", "grade", "score", "final_result"])
    limits: Limits = Limits()

    @model_validator(mode="after")
    def _each_reviewer_is_one_person(self) -> Self:
        owners: dict[str, str] = {}
        for name, reviewer in self.reviewers.items():
            for identity in {*self.names_of(name), reviewer.public_key or name.casefold()}:
                if owners.setdefault(identity, name) != name:
                    raise ValueError(f"reviewers: {owners[identity]} and {name} share a key or a name; list each once")
        return self

    def names_of(self, reviewer: str) -> set[str]:
        """Every name under which a reviewer might appear as a requester."""
        return {name.casefold() for name in (reviewer, self.reviewers[reviewer].airflow_user) if name}

    @property
    def digest(self) -> str:
        """Changes with what the policy says, not with its comments or layout."""
        return digest(self.model_dump(mode="json", exclude_unset=True))


def load_policy(workspace: Workspace) -> Policy:
    """The policy in force. With none in the workspace the defaults hold, under which nothing can be approved."""
    if os.environ.get("CAMPUSGATE_POLICY") or workspace.policy_path.exists():
        return load(Policy, workspace.policy_path)
    return Policy()
