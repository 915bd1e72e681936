"""A request for one release, and what the policy makes of it."""

import getpass
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from campusgate import registry
from campusgate.config.any_kind import AnyKind
from campusgate.config.dataset import Dataset, Role
from campusgate.config.limits import Limits
from campusgate.config.measure import Measure, Measures, by_column
from campusgate.config.model import OneOrMore, Settings, Text, fold, load
from campusgate.config.policy import Policy, Recipient, load_policy
from campusgate.config.roles import columns_by_role, inherited_roles
from campusgate.config.source import Source
from campusgate.errors import BadInput, suggestion
from campusgate.workspace import Workspace


def _usable_as_id(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise ValueError("use up to 64 letters, digits, `-` and `_`, beginning with a letter or digit")
    return name


class Spec(Settings):
    """A request for a release: what is wanted, from which dataset or sources, for whom and why."""

    name: Annotated[Text, AfterValidator(_usable_as_id)]
    purpose: Text
    recipient: Text
    requester: Text | None = None
    schedule: Text | None = None
    dataset: Text | None = None
    sources: OneOrMore[Source] = Field(default_factory=list)  # once a release is requested, also a dataset's
    term_order: list[Text] = Field(default_factory=list)
    measures: Measures = Field(default_factory=dict)  # its own, besides the dataset's
    limits: Limits = Limits()
    release: AnyKind

    @model_validator(mode="after")
    def _says_what_to_read(self) -> Self:
        if not (self.dataset or self.sources):
            raise ValueError("sources: required; add this key, or name one of the policy's datasets under `dataset`")
        for name, measure in self.measures.items():
            if measure.sql:
                raise ValueError(
                    f"measures.{name}: only the policy may define a measure with `sql`; have it added there"
                )
        return self

    def dataset_under(self, policy: Policy) -> Dataset | None:
        """The dataset that the spec names, if it names one. Raises `BadInput` if the policy lacks it."""
        if self.dataset is None:
            return None
        if self.dataset not in policy.datasets:
            fix = suggestion(self.dataset, policy.datasets) if policy.datasets else "define it under `datasets` there"
            raise BadInput(f"{self.name}: dataset: the policy has no {self.dataset!r}; {fix}")
        return policy.datasets[self.dataset]

    def with_dataset(self, policy: Policy) -> Self:
        """The spec with the sources and the order of terms of its dataset, if it names one."""
        dataset = self.dataset_under(policy)
        if dataset is None:
            return self
        return self.model_copy(update={"sources": dataset.sources, "term_order": dataset.term_order})

    def measures_under(self, policy: Policy) -> dict[str, Measure]:
        """The dataset's measures and then the spec's own, by the name of the column that each makes."""
        dataset = self.dataset_under(policy)
        return by_column(dataset.measures if dataset else {}) | by_column(self.measures)

    def roles_under(self, policy: Policy) -> dict[Role, list[str]]:
        """The columns and measures that are identifiers, protected attributes and outcomes."""
        return columns_by_role(policy, self.dataset_under(policy), self.measures_under(policy), self.release.protect)

    def policy_with_roles(self, policy: Policy) -> Policy:
        """The policy as this release's gates read it: its `outcomes` include those of the dataset and the measures."""
        if not (self.dataset or self.measures):
            return policy
        adverse = dict(policy.adverse)
        for name, measure in self.measures_under(policy).items():
            if measure.graduated_within or measure.retained_after:
                adverse[name] = ["0"]
            for column, values in policy.adverse.items():
                if fold(column) == fold(measure.first or measure.last or ""):
                    adverse.setdefault(name, values)
        return policy.model_copy(update={"outcomes": self.roles_under(policy)["outcome"], "adverse": adverse})

    def recipient_under(self, policy: Policy) -> Recipient:
        """A policy with no recipients lets any spec be checked, and none be published."""
        return policy.recipients.get(self.recipient, Recipient())

    def limits_under(self, policy: Policy) -> Limits:
        return policy.limits.overridden_by(self.recipient_under(policy).limits).overridden_by(self.limits)

    def protected_under(self, policy: Policy) -> list[str]:
        """The attributes that the policy, the spec and its dataset protect, and the measures made from them."""
        return self.roles_under(policy)["protected"]

    def gates_under(self, policy: Policy) -> list[str]:
        """Every gate that must judge the release, in order: `quality`, the kind's, and those that the policy adds."""
        return list(dict.fromkeys(["quality", *self.release.gates, *self._added_gates(policy)]))

    def with_weeks_listed(self, policy: Policy) -> Self:
        """The spec with each weekly measure among its release's `columns` replaced by that measure's own columns."""
        dataset = self.dataset_under(policy)
        measures = (dataset.measures if dataset else {}) | self.measures
        weeks = {fold(name): list(by_column({name: measure})) for name, measure in measures.items() if measure.weekly}
        given = self.release.model_dump(exclude_unset=True, by_alias=True)
        if not any(fold(name) in weeks for name in given.get("columns", [])):
            return self
        columns = [column for name in given["columns"] for column in weeks.get(fold(name), [name])]
        try:
            return self.model_copy(update={"release": self.release.model_validate(given | {"columns": columns})})
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            raise BadInput(f"{self.name}: release.columns: with a column for each week: {cause}") from None

    def capped_by(self, policy: Policy) -> Self:
        """The spec with its dataset's sources, and the limits in place of its kind's defaults that protect less."""
        limits = self.limits_under(policy)
        release = self.release
        for name, value in self._capped_settings().items():
            if limits.is_exceeded(name, value):
                # A kind refuses a key that has no meaning beside the others, such as `l` with no sensitive column.
                with suppress(ValidationError):
                    given = release.model_dump(exclude_unset=True)
                    release = release.model_validate(given | {name: getattr(limits, name)})
        return self.with_dataset(policy).model_copy(update={"release": release})

    def check_against(self, policy: Policy, path: Path) -> None:
        """Raise BadInput, naming the spec's `path`, if it asks for more than the policy allows."""
        if policy.recipients and self.recipient not in policy.recipients:
            fix = suggestion(self.recipient, policy.recipients)
            raise BadInput(f"{path}: recipient: the policy has no {self.recipient!r}; {fix}")
        self._check_dataset(policy, path)
        self._check_measures(policy, path)
        policy = self.policy_with_roles(policy)
        self._check_kind_and_gates(policy, path)
        self._check_limits(policy, path)
        policy.agreement_named(self.release.agreement_name)
        outcomes = {fold(name) for name in policy.outcomes}
        protected = {fold(name) for name in self.protected_under(policy)}
        for column in self.release.outcome_columns:
            if fold(column) in protected:
                raise BadInput(f"{path}: release: {column!r} is protected, so it cannot leave as an outcome; remove it")
            if fold(column) not in outcomes:
                raise BadInput(
                    f"{path}: release: {column!r} is not one of the policy's `outcomes` "
                    f"({', '.join(policy.outcomes)}); choose one of those, or have it added there"
                )

    def _check_dataset(self, policy: Policy, path: Path) -> None:
        dataset = self.dataset_under(policy)
        if dataset is None and policy.require_datasets:
            raise BadInput(
                f"{path}: sources: the policy requires a dataset; in place of `sources`, write `dataset:` and one of "
                f"{', '.join(policy.datasets) or 'those that the steward defines'}"
            )
        requester = self.requester or getpass.getuser()
        for name, other in policy.datasets.items():
            is_closed = not policy.lets_ask(requester, other)
            has_guards = any(column.role in {"protected", "identifier"} for column in other.columns.values())
            if dataset is None and (is_closed or has_guards) and other.overlaps(self.sources):
                why = (
                    f"which {requester} may not ask for"
                    if is_closed
                    else f"which protects some of their columns; in place of `sources`, write `dataset: {name}`"
                )
                raise BadInput(f"{path}: sources: these belong to the dataset {name}, {why}")
        if dataset and not policy.lets_ask(requester, dataset):
            raise BadInput(
                f"{path}: dataset: {requester} may not ask for {self.dataset}; have the name added to its `requesters`"
            )

    def _check_measures(self, policy: Policy, path: Path) -> None:
        """A spec's own measure must not replace one of the dataset's, or gain a role by its name alone."""
        dataset = self.dataset_under(policy)
        defined = {fold(name) for name in by_column(dataset.measures)} if dataset else set()
        roles = columns_by_role(policy, dataset, self.measures_under(policy))
        for name, measure in by_column(self.measures).items():
            if fold(name) in defined:
                raise BadInput(f"{path}: measures.{name}: the dataset defines this measure; use it, or rename yours")
            by_name = {role for role, names in roles.items() if fold(name) in map(fold, names)}
            watched = fold(name) in map(fold, [*policy.protect, *policy.equity])
            if watched or by_name - inherited_roles(measure, roles):
                raise BadInput(f"{path}: measures.{name}: the policy gives this name a meaning; choose another")

    def _added_gates(self, policy: Policy) -> list[str]:
        return [*policy.gates, *self.recipient_under(policy).gates]

    def _check_kind_and_gates(self, policy: Policy, path: Path) -> None:
        allowed = self.recipient_under(policy).kinds
        if allowed is not None and self.release.kind not in allowed:
            raise BadInput(
                f"{path}: release.kind: the policy lets {self.recipient} have {' or '.join(allowed) or 'nothing'}; "
                f"ask for that, or have `{self.release.kind}` added to this recipient's `kinds`"
            )
        known = [*self.release.gates, *registry.names(registry.GATES)]
        for name in self._added_gates(policy):
            if name not in known:
                raise BadInput(f"The policy's `gates`: {name!r} is not installed; {suggestion(name, known)}")

    def _check_limits(self, policy: Policy, path: Path) -> None:
        allowed = policy.limits.overridden_by(self.recipient_under(policy).limits)
        for name in allowed.loosened_by(self.limits):
            limit = getattr(allowed, name)
            raise BadInput(f"{path}: limits.{name}: looser than the policy's {limit:g}; a spec may only tighten it")
        stated = self.release.model_dump(exclude_unset=True)
        for name, value in self._capped_settings().items():
            if name in stated and allowed.is_exceeded(name, value):
                raise BadInput(
                    f"{path}: release.{name}: looser than the policy's {getattr(allowed, name):g}; remove it, or have "
                    f"the policy set `limits.{name}` for this recipient"
                )
        for name in self.release.declared_public:
            if policy.public_lists is not None and fold(name) not in map(fold, policy.public_lists):
                raise BadInput(
                    f"{path}: release.public: {name!r} is not among the policy's `public_lists`; remove it, or have "
                    "it added there"
                )

    def _capped_settings(self) -> dict[str, float | None]:
        """The keys of `release` that share a name with a limit, which caps them."""
        return {name: value for name, value in self.release.model_dump().items() if name in Limits.model_fields}


def with_dataset_in_force(spec: Spec) -> Spec:
    """The spec with the sources that its dataset has in the policy in force. One with no dataset reads no policy."""
    return spec.with_dataset(load_policy(Workspace())) if spec.dataset else spec


def load_spec(path: Path | str) -> Spec:
    """The validated spec in a YAML file. Raises `BadInput`, naming the key, if it is wrong."""
    spec = load(Spec, Path(path))
    for key in ("sources", "term_order"):
        if spec.dataset and getattr(spec, key):
            raise BadInput(f"{path}: {key}: the dataset decides this, and a spec cannot change it; remove the key")
    return spec
