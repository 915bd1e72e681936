"""What one login may ask for, and the making of their request."""

import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from campusgate.config import load_policy
from campusgate.config.model import fold
from campusgate.config.release import ReleaseOptions
from campusgate.errors import BadInput, Refused
from campusgate.measures.catalogue import offered_dataset
from campusgate.releases.asking.answers import Answers, typed
from campusgate.releases.asking.form import RequestForm
from campusgate.releases.asking.progress import error_notice, gate_notices
from campusgate.releases.asking.questions import KindForm, Offer, kind_forms
from campusgate.releases.asking.remedying import follow
from campusgate.releases.release import Release
from campusgate.releases.stages import request
from campusgate.storage import digest
from campusgate.workspace import Workspace


@dataclass(frozen=True)
class Copy:
    """An earlier request as a filled-in form."""

    form: RequestForm
    answers: Answers
    not_copied: Sequence[str] = ()  # the settings that the form cannot hold as they were
    remedies: Sequence[str] = ()  # why it was blocked, and what to change
    changes: Sequence[str] = ()  # those of the remedies' changes that have been made in `answers`


class RequestService:
    """The request form's view of a workspace, for the Airflow login `user`."""

    def __init__(self, workspace: Workspace, user: str) -> None:
        self.workspace = workspace
        self.user = user
        self.policy = load_policy(workspace)

    @cached_property
    def datasets(self) -> dict[str, str]:
        """The description of each dataset that the user may ask for, by name. No export is read."""
        return {
            name: dataset.description or ""
            for name, dataset in self.policy.datasets.items()
            if self.policy.offers_on_page(self.user, dataset)
        }

    @cached_property
    def kinds(self) -> dict[str, KindForm]:
        """The kinds that have a form and that some recipient may get, by name. Those that send figures come first."""
        forms = {name: about for name, about in kind_forms().items() if self.recipients_of(name)}
        return dict(sorted(forms.items(), key=lambda item: not item[1].needs_analyses))

    def recipients_of(self, kind: str) -> list[str]:
        """The recipients that the policy lets have this kind."""
        return [name for name, one in self.policy.recipients.items() if one.kinds is None or kind in one.kinds]

    def form(self, dataset: str, recipient: str, kind: str, variant: str = "") -> RequestForm:
        """The form for these choices, by default in its first variant. Raises `BadInput` unless they are on offer."""
        if dataset not in self.datasets or recipient not in self.policy.recipients or kind not in self.kinds:
            raise BadInput("Choose a dataset, a recipient and a kind of answer from those that are offered to you.")
        about = self.kinds[kind]
        if recipient not in self.recipients_of(kind):
            raise BadInput(f"The policy does not let {recipient} have “{about.title}”. Choose another kind of answer.")
        offered = offered_dataset(dataset, self.policy, self.workspace)
        if offered.problem:
            # The problem names the server's files, which are not for everybody who may ask.
            raise BadInput(f"The dataset {dataset} cannot be read now. `campusgate datasets` tells its steward why.")
        offer = Offer(self.policy, offered, recipient)
        variants = about.variants(offer)
        chosen = next((one for one in variants if variant in {"", one.name}), None)
        if chosen is None:
            raise BadInput(
                f"“{about.title}” cannot be made of {dataset} for {recipient}. Choose another kind of answer."
            )
        return RequestForm(offer, kind, about, chosen, variants)

    def spec(self, form: RequestForm, answers: Answers) -> dict[str, Any]:
        """The spec that the answers describe. Its name and its requester are never the form's to say."""
        purpose = " ".join(typed(answers, "purpose").split())
        if not purpose:
            raise BadInput("Say what the data is for.")
        dataset = form.offer.dataset.name
        asked = {
            "recipient": form.offer.recipient,
            "requester": self.user,
            "dataset": dataset,
            "release": form.release(answers),
        }
        # A name carries editions and standing approvals, so only the same person's same question shares one.
        label = re.sub(r"[^A-Za-z0-9]+", "_", f"{form.kind} {dataset}")[:40].strip("_")
        return {"name": f"{label}_{digest(asked)[:10]}", "purpose": purpose, **asked}

    def request(self, spec: dict[str, Any], run_key: str) -> Release:
        """Freeze the spec as the release of the DAG run with this key. Raises `BadInput` if the policy forbids it."""
        with tempfile.TemporaryDirectory(dir=self.workspace.folder("requests")) as folder:
            path = Path(folder, "request.yml")
            path.write_text(_as_yaml(spec), encoding="utf-8")
            try:
                return request(path, self.workspace, run_key=run_key)
            except BadInput as error:
                raise BadInput(str(error).removeprefix(f"{path}: ")) from None

    def form_of(self, release: Release) -> RequestForm:
        """The form that suits a release which the user may see. Raises `BadInput` unless that is on offer."""
        spec = release.spec
        if spec.dataset is None:
            raise BadInput("This request reads files of its own, which the form cannot. Save it as a spec instead.")
        form = self.form(spec.dataset, spec.recipient, spec.release.kind)
        stored = spec.release.model_dump(mode="json")
        matching = [one for one in form.variants if all(stored.get(key) == one.settings[key] for key in one.settings)]
        variant = max(matching, key=lambda one: len(one.settings), default=form.variant)
        return replace(form, variant=variant)

    def copy(self, release: Release, *, remedied: bool = True) -> Copy:
        """The form filled in from a release that the user may see. If `remedied`, the remedies' changes are made."""
        spec = release.spec
        form = self.form_of(release)
        answers = form.answers(spec.release) | {"purpose": [spec.purpose]}
        not_copied = _differences(spec.release, form, answers)
        not_copied += [key for key in ("schedule", "measures", "limits") if key in spec.model_fields_set]
        record = release.record
        gates = [gate for gate in gate_notices(record, spec) if gate.finding or gate.remedy]
        advice = [error_notice(record, spec), *(f"{gate.finding} {gate.remedy}".strip() for gate in gates)]
        remedies = [form.reworded(one) for one in advice if one]
        if not (remedied and gates):
            return Copy(form, answers, not_copied, remedies)
        figures = self._forms_for_figures(form, spec.release.row_table)
        edited = follow([gate.remedy for gate in gates], form, answers, figures)
        return Copy(edited.form, edited.answers, not_copied, remedies, edited.changes)

    def _forms_for_figures(self, form: RequestForm, table: str) -> dict[str, RequestForm]:
        """By kind, the other forms in which the same recipient may get figures about the rows of `table`."""
        forms = {}
        for kind, about in self.kinds.items():
            if about.needs_analyses and kind != form.kind:
                with suppress(BadInput):
                    forms[kind] = self.form(form.offer.dataset.name, form.offer.recipient, kind, table)
        return forms

    def spec_file(self, release: Release) -> str:
        """The YAML of a release that the user may see. Only its author gets paths, queries or students' ids."""
        spec = release.spec
        requester = release.record.request.requester
        if requester != self.user and (spec.dataset is None or "student_id" in map(fold, spec.release.where)):
            raise Refused(f"This spec names files or students, so only {requester} can save it.")
        from_dataset = {"sources", "term_order"} if spec.dataset else set()
        return _as_yaml(spec.model_dump(mode="json", exclude_unset=True, exclude=from_dataset))


def _differences(options: ReleaseOptions, form: RequestForm, answers: Answers) -> list[str]:
    """The keys of `release` that would change if the form were sent as it is."""
    again = form.options(answers)
    if again is None:
        return ["release"]
    sent = again.model_dump()
    return [key for key, value in options.model_dump().items() if sent[key] != value]


def _as_yaml(spec: dict[str, Any]) -> str:
    return yaml.safe_dump(spec, sort_keys=False, allow_unicode=True)
