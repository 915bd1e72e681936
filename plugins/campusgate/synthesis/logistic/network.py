"""The network's variables, their order and their parents.

`walk` is the only statement of them. Fitting, sampling and explaining each pass it a different chooser.
"""

from dataclasses import replace

import numpy as np

from campusgate.synthesis.logistic.choices import Choice, Chooser, Parent, Part, Role, as_options, in_order, positions
from campusgate.synthesis.logistic.course_states import CourseRecord, GroupRecord, subject_shares
from campusgate.synthesis.pathways import EMPTY, Pathways
from campusgate.synthesis.progress import Progress
from campusgate.synthesis.scenario import NO_YES
from campusgate.synthesis.schema import CourseGroup, Variable

TYPE = "student type"
IN_ANY_GROUP = "course in any group"
STANDINGS = ["none", "very poor", "poor", "fair", "good"]
STANDING_CUTS = [-1, -0.5, 0.3]


def walk(pathways: Pathways, types: int, chooser: Chooser) -> None:
    """Every variable is visited even if no student reaches it, so the model's shape owes nothing to the students."""
    schema = pathways.schema
    everyone = np.arange(len(pathways))
    known = [Parent("base", ["always"], np.zeros(len(pathways), dtype=int), "base")]
    for at, variable in enumerate(schema.fixed):
        choice = Choice(variable.name, "attributes", variable.labels, everyone, list(known))
        pathways.fixed[:, at] = chooser.choose(choice, pathways.fixed[:, at])
        known.append(_attribute(variable, pathways.fixed[:, at]))
    names = [str(number + 1) for number in range(types)]
    drawn = chooser.choose(Choice(TYPE, "attributes", names, everyone, list(known)), np.full(len(pathways), EMPTY))
    known.append(Parent(TYPE, names, drawn, "trait"))
    progress = Progress(pathways)
    for _ in range(schema.terms):
        _Term(progress, known, chooser).walk()
        progress.close_term()


class _Term:
    def __init__(self, progress: Progress, known: list[Parent], chooser: Chooser) -> None:
        self.progress = progress
        self.chooser = chooser
        self.pathways = progress.pathways
        self.schema = progress.schema
        self.term = progress.term
        terms = [str(term + 1) for term in range(self.schema.terms)]
        self.known = [*known, Parent("term", terms, np.full(len(self.pathways), self.term)), _record(progress)]
        self.earlier = [
            _attribute(variable, progress.termly[:, at], "last ") for at, variable in enumerate(self.schema.termly)
        ]

    def walk(self) -> None:
        if self.term:
            self._attend()
        self.who = np.flatnonzero(self.pathways.enrolled[:, self.term])
        for at in range(len(self.schema.termly)):
            if at not in self.schema.results:
                self._termly(at)
        if self.schema.courses:
            self._courses(self._load())
            self._grades()
            self.known += self._results("this term", self.pathways.grades[:, self.term])
        for at in self.schema.results:
            self._termly(at)

    def _choice(self, variable: str, part: Part, options: list[str], who: np.ndarray, more: list[Parent]) -> Choice:
        roles: dict[str, Role] = {f"last attribute {variable}": "strong"}
        if part == "courses":
            roles |= {TYPE: "type", "record": "detail"}
        elif part != "grades":
            roles["term"] = "strong"
        parents = [replace(one.of(who), role=roles.get(one.name, one.role)) for one in [*self.known, *more]]
        return Choice(variable, part, options, who, parents)

    def _attend(self) -> None:
        enrolled = self.pathways.enrolled
        progress = self.progress
        term = self.term
        parents = [*self.earlier, *self._results("last term", progress.last_grades), *self._rhythm()]
        if self.schema.courses:
            bands = [self._standing(grades) for grades in (progress.last_grades, progress.grades_before)]
            labels = [f"{last} after {before}" for last in STANDINGS for before in STANDINGS]
            parents.append(Parent("last two terms", labels, bands[0] * len(STANDINGS) + bands[1]))
        undecided = (self.pathways.observed > term) & ~progress.ended
        for variable, concerned in (("enrols", progress.away == 0), ("returns", progress.away > 0)):
            who = np.flatnonzero(undecided & concerned)
            choice = self._choice(variable, "attendance", NO_YES, who, parents)
            enrolled[who, term] = self.chooser.choose(choice, enrolled[who, term].astype(int))

    def _standing(self, grades: np.ndarray) -> np.ndarray:
        load = (grades != EMPTY).sum(axis=1)
        return np.where(load, 1 + np.digitize(self.schema.merits[grades].sum(axis=1) / load.clip(1), STANDING_CUTS), 0)

    def _rhythm(self) -> list[Parent]:
        """Which terms a student has missed. With the term, it tells a summer off from a departure."""
        terms = self.schema.terms
        recent = self.pathways.enrolled[:, max(self.term - 4, 0) : self.term][:, ::-1]
        pattern = recent @ (1 << np.arange(recent.shape[1]))
        labels = [f"term {term + 1}, after {bits:04b}" for term in range(terms) for bits in range(16)]
        return [
            _count("terms away", self.progress.away, 4),
            Parent("attendance so far", labels, self.term * 16 + pattern, "detail"),
        ]

    def _termly(self, at: int) -> None:
        variable = self.schema.termly[at]
        progress = self.progress
        levels = self.pathways.termly[:, self.term, at]
        step = np.arange(len(variable.labels), dtype=np.int16) - progress.termly[:, at, None]
        if variable.numeric:
            steps = [f"{size:+d}" for size in range(-4, 5)]
            change = step.clip(-4, 4) + 4
        else:
            steps = ["same", "different"]
            change = step != 0
        change = np.where(progress.termly[:, at, None] == EMPTY, len(steps), change).astype(np.uint8)
        more = [*self.earlier, *self._rhythm(), Parent("change", [*steps, "first term"], change, "shared")]
        # The first term has nothing to carry over, so the attributes tell more then.
        more += [
            Parent(f"{parent.name}, at entry", parent.labels, parent.values if self.term == 0 else _none(parent))
            for parent in self.known[1 : 1 + len(self.schema.fixed)]
        ]
        if self.schema.courses:
            passed = progress.credit.sum(axis=1) + self.schema.passes[self.pathways.grades[:, self.term]].sum(
                axis=1
            ) * (at in self.schema.results)
            singles = self.schema.singles
            more += [
                _amounts(
                    "pace",
                    {"passes ahead of half a full load": passed / 3 - (self.term + 1) * self.schema.max_load / 6},
                ),
                Parent("passed in subject", self.schema.subjects, progress.subject_reached > 0, "strong"),
                Parent(
                    "credit", [self.schema.course_names[one] for one in singles], progress.credit[:, singles], "pair"
                ),
            ]
            more += [replace(parent, role="main") for parent in self._results("last term", progress.last_grades)]
        choice = self._choice(variable.name, "term attributes", variable.labels, self.who, more)
        levels[self.who] = self.chooser.choose(choice, levels[self.who])
        self.known.append(_attribute(variable, levels))

    def _load(self) -> np.ndarray:
        schema = self.schema
        progress = self.progress
        load = self.pathways.load[:, self.term]
        usual = np.where(progress.attended, progress.subject_taken.sum(axis=1) / progress.attended.clip(1), EMPTY)
        labels = [f"{half / 2:g}" for half in range(2 * schema.max_load + 1)]
        lead = np.where(usual < 0, 0, 4 * usual / schema.max_load - 2)
        more = [
            *(replace(parent, role="main") for parent in self._results("last term", progress.last_grades)),
            _amounts("loads so far", {"mean": lead, "mean, if well known": lead * (1 - 1 / progress.attended.clip(1))}),
            *self._rhythm(),
            Parent("mean load", labels, np.where(usual < 0, EMPTY, (2 * usual).round()).astype(int), "strong"),
        ]
        options = [str(count) for count in range(schema.min_load, schema.max_load + 1)]
        choice = self._choice("load", "attendance", options, self.who, more)
        recorded = (load[self.who] - schema.min_load).clip(0)
        load[self.who] = self.chooser.choose(choice, recorded) + schema.min_load
        self.known.append(_count("load", load, schema.max_load, "detail"))
        return load

    def _courses(self, load: np.ndarray) -> None:
        """Students choose among single courses and places in groups, and then fill each place from its group."""
        schema = self.schema
        who = np.flatnonzero(load)
        recorded = self.pathways.courses[who, self.term]
        options = self.chooser.choose(self._first_choice(who, load[who]), as_options(schema, recorded))
        no_places = np.full(len(schema.group_of_place) + 1, EMPTY)
        courses = np.append(schema.singles, no_places)[options]
        groups = np.concatenate([np.full(len(schema.singles), EMPTY), schema.group_of_place, [EMPTY]])[options]
        for at, group in enumerate(schema.groups):
            rows = np.flatnonzero((groups == at).any(axis=1))
            places = groups[rows] == at
            choice = self._choice_in_group(group, who[rows], places.sum(axis=1), courses[rows])
            picks = self.chooser.choose(choice, positions(np.array(group.members), recorded[rows]))
            row, place = np.nonzero(places)
            courses[rows[row], place] = np.array(group.members)[picks[picks != EMPTY]]
        self.pathways.courses[who, self.term] = in_order(courses)

    def _first_choice(self, who: np.ndarray, counts: np.ndarray) -> Choice:
        schema = self.schema
        singles = [schema.course_names[course] for course in schema.singles]
        places = [f"{group.name}, place {place + 1}" for group in schema.groups for place in range(group.places)]
        record = CourseRecord(self.progress, who, schema.singles)
        more = [
            Parent("credit", singles, record.credit, "pair"),
            Parent("taken last term", singles, record.taken_last, "pair"),
        ]
        # Places all have the first state, whose weight their own base weights make up for.
        padding = ((0, 0), (0, len(places)))
        more += [Parent(name, labels, np.pad(codes, padding), "shared") for name, labels, codes in record.states()]
        if schema.groups:
            groups = GroupRecord(self.progress, who)
            names = [group.name for group in schema.groups]
            more += [
                Parent("taken in group", names, np.sqrt(groups.taken), "pair"),
                Parent("taken in group last term", names, np.sqrt(groups.taken_last), "pair"),
                Parent(*groups.states(), "shared"),
                Parent(*subject_shares(self.progress, who), "shared"),
            ]
        choice = self._choice("course", "courses", [*singles, *places], who, [self._subjects()])
        offered = np.append(schema.singles, np.full(len(places), EMPTY))
        parents = [*choice.parents, *more]
        return replace(choice, parents=parents, counts=counts, offered=offered, credit=self.progress.credit)

    def _choice_in_group(self, group: CourseGroup, who: np.ndarray, counts: np.ndarray, chosen: np.ndarray) -> Choice:
        """`chosen` holds the courses that these students have for this term so far."""
        schema = self.schema
        members = np.array(group.members)
        singles = schema.singles[np.isin(schema.subject_of[schema.singles], schema.subject_of[members])]
        related = np.append(members, singles)
        names = [schema.course_names[course] for course in related]
        more = [
            Parent("credit", names, self.progress.credit[who[:, None], related], "pair"),
            Parent("taken last term", names, self.progress.taken_last[who[:, None], related], "pair"),
            *(Parent(*states, "shared") for states in CourseRecord(self.progress, who, members).states()),
        ]
        if len(singles):
            alongside = (chosen[:, :, None] == singles).any(axis=1)
            more.append(Parent("taken alongside", names[len(members) :], alongside, "same term"))
        choice = self._choice(group.variable, "courses", names[: len(members)], who, [])
        parents = [*choice.parents, *more]
        return replace(
            choice, parents=parents, counts=counts, offered=members, credit=self.progress.credit, family=IN_ANY_GROUP
        )

    def _grades(self) -> None:
        schema = self.schema
        progress = self.progress
        courses = self.pathways.courses[:, self.term]
        grades = self.pathways.grades[:, self.term]
        for place in range(schema.max_load):
            who = np.flatnonzero(courses[:, place] != EMPTY)
            course = courses[who, place]
            so_far = grades[who, :place]
            subject = schema.subject_of[course]
            needed = schema.hardest_prerequisite[course]
            this_term = schema.merits[so_far].sum(axis=1)
            taken = progress.subject_taken[who].sum(axis=1)
            overall = progress.subject_merit[who].sum(axis=1) + this_term
            form = overall / (taken + place + 1.5)
            same_subject = schema.subject_of[courses[who, :place]] == subject[:, None]
            in_subject = progress.subject_merit[who, subject] + (schema.merits[so_far] * same_subject).sum(axis=1)
            amounts = {
                "mean": 1.5 * form,
                "mean, squared": form**2,
                "mean, if well known": 1.5 * overall / (taken + place + 8),
                "mean this term": this_term / (place + 1.5),
                "mean in the subject": in_subject / (progress.subject_taken[who, subject] + same_subject.sum(1) + 1.5),
                "top grades": 1.5 * (progress.topped[who] + schema.tops[so_far].sum(axis=1)) / (taken + place + 1),
                "failed this term": schema.failures[so_far].sum(axis=1) / (place + 1),
                "withdrawn this term": schema.withdrawals[so_far].sum(axis=1) / (place + 1),
            }
            earned = np.where(needed < 0, EMPTY, progress.latest_grade[who, needed] + 1)
            choice = self._choice("grade", "grades", schema.grade.labels, who, [])
            parents = [
                *choice.parents,
                # Attributes say most about a student until the student's own grades do.
                *(_fading(parent, 2 / (taken + place + 3)) for parent in choice.parents if _is_brief_attribute(parent)),
                Parent("course", schema.course_names, course, "strong"),
                Parent("subject", schema.subjects, subject),
                _amounts("grades so far", amounts),
                Parent("this term so far", STANDINGS, self._standing(so_far), "detail"),
                Parent("grade before it this term", schema.grade.labels, _last(so_far), "detail"),
                Parent("earlier grade in it", schema.grade.labels, progress.latest_grade[who, course]),
                Parent("grade in its prerequisite", ["not taken", *schema.grade.labels], earned),
            ]
            choice = Choice("grade", "grades", schema.grade.labels, who, parents, course=course)
            grades[who, place] = self.chooser.choose(choice, grades[who, place])

    def _subjects(self) -> Parent:
        taken = self.progress.subject_taken
        shares = 2 * taken / (taken.sum(axis=1, keepdims=True) + 2)
        return Parent("subjects taken", self.schema.subjects, shares, "detail")

    def _results(self, when: str, grades: np.ndarray) -> list[Parent]:
        schema = self.schema
        load = (grades != EMPTY).sum(axis=1)
        if not schema.courses:
            return []
        passed = schema.passes[grades].sum(axis=1)
        mean = schema.merits[grades].sum(axis=1) / load.clip(1)
        amounts = {
            "mean grade": mean,
            "share failed": schema.failures[grades].sum(axis=1) / load.clip(1),
            "share withdrawn": schema.withdrawals[grades].sum(axis=1) / load.clip(1),
            "none passed": (passed == 0) & (load > 0),
            "all passed": (passed == load) & (load > 0),
        }
        bands = [f"{edge / 3:+.1f} s.d." for edge in range(-6, 7)]
        band = np.where(load, (3 * mean).round().clip(-6, 6) + 6, EMPTY).astype(int)
        return [
            _amounts(f"results {when}", amounts),
            Parent(f"mean grade {when}", bands, band, "detail"),
            _count(f"load {when}", load, schema.max_load),
            _count(f"not passed {when}", load - passed, 3, "detail"),
        ]


def _attribute(variable: Variable, levels: np.ndarray, prefix: str = "") -> Parent:
    """The word `attribute` keeps a column named `subject` apart from the parent of that name."""
    return Parent(
        f"{prefix}attribute {variable.name}", variable.labels, levels, "main" if len(variable.labels) <= 8 else "detail"
    )


def _is_brief_attribute(parent: Parent) -> bool:
    return parent.name.startswith("attribute ") and parent.role == "main"


def _fading(parent: Parent, amount: np.ndarray) -> Parent:
    amounts = {label: amount * (parent.values == level) for level, label in enumerate(parent.labels)}
    return _amounts(f"{parent.name}, early on", amounts)


def _none(parent: Parent) -> np.ndarray:
    return np.full_like(parent.values, EMPTY)


def _last(levels: np.ndarray) -> np.ndarray:
    return levels[:, -1] if levels.shape[1] else np.full(len(levels), EMPTY)


def _count(name: str, counts: np.ndarray, most: int, role: Role = "main") -> Parent:
    return Parent(name, [*map(str, range(most)), f"{most}+"], counts.clip(0, most).astype(int), role)


def _amounts(name: str, amounts: dict[str, np.ndarray], role: Role = "strong") -> Parent:
    return Parent(name, list(amounts), np.column_stack(list(amounts.values())).astype(np.float32), role)


def _record(progress: Progress) -> Parent:
    taken = progress.subject_taken.sum(axis=1)
    amounts = {
        "mean grade": 1.5 * progress.subject_merit.sum(axis=1) / (taken + 1.5),
        "share failed": 2 * progress.failed / (taken + 2),
        "share withdrawn": 2 * progress.withdrawn / (taken + 2),
        "courses passed": progress.credit.sum(axis=1) / 16,
        "terms missed": (progress.term - progress.attended) / 3,
    }
    return _amounts("record", amounts, "main")
