"""The manual's examples run, its names are real, and its reference is whole."""

import base64
import inspect
import json
import os
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import jsonschema
import pyrage
import pytest
import typer
import yaml

from campusgate import airflow, registry, releases
from campusgate.cli import app
from campusgate.config import Policy, Source, Spec
from campusgate.config.model import load
from campusgate.quality.own_suites import expectations_in
from campusgate.sources import formats
from campusgate.workspace import Workspace
from scripts.fixed_secret import fix_secret
from tests.institution import cli, cli_json

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "plugins" / "campusgate"
DOCS = ROOT / "docs"
TUTORIAL = DOCS / "tutorial.md"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "SECURITY.md", *sorted(DOCS.glob("*.md"))]
EXTENSION = DOCS / "extending.md"  # Its examples need its package, which test_extension.py installs.
RELEASED_MANUAL = ROOT / "tests" / "manual-0.1.0.md"
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)```", re.DOTALL | re.MULTILINE)
REST_OF_SPEC = {
    "name": "study",
    "purpose": "A study",
    "recipient": "lab",
    "sources": "[{format: oulad, path: oulad}]",
    "release": "{kind: features, target: passed}",
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page, language):
    return [text for found, text in BLOCK.findall(page.read_text()) if found == language]


def each_example(language):
    """Today's examples and the released manual's. One that is in both is run once."""
    names = {}
    for page in [*PAGES, RELEASED_MANUAL]:
        if page != EXTENSION:
            for number, text in enumerate(examples(page, language), start=1):
                names.setdefault(text, f"{page.stem}-{number}")
    return pytest.mark.parametrize("example", list(names), ids=list(names.values()))


def code(*pages):
    """Every line of a block, and every span between backticks."""
    text = "\n".join(page.read_text() for page in pages)
    lines = [line for _, block in BLOCK.findall(text) for line in block.replace("\\\n", "").splitlines()]
    return lines + [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", BLOCK.sub("", text))]


def words(*pages):
    return set(re.findall(r"[\w-]+", " ".join(code(*pages))))


def commands(group=None, prefix=""):
    """Each command's options, by its name."""
    found = {}
    for name, command in (group or typer.main.get_command(app)).commands.items():
        found[prefix + name] = {
            word for option in command.params for word in option.secondary_opts or option.opts if word.startswith("--")
        }
        if hasattr(command, "commands"):
            found |= commands(command, f"{name} ")
    return found


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)


@pytest.mark.slow
def test_the_tutorial_ends_in_a_delivery(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    set_up, tabulate, publish, run, audit, look = examples(TUTORIAL, "sh")
    policy, graduation, spec = examples(TUTORIAL, "yaml")
    printed = shell(set_up).stdout
    monkeypatch.setenv("CAMPUSGATE_HOME", str(tmp_path / "workspace"))
    monkeypatch.setenv("CAMPUSGATE_POLICY", str(tmp_path / "policy.yml"))
    fix_secret(Workspace())
    for key in re.findall(r'public_key: ("\S+")', printed):
        policy = policy.replace('"..."', key, 1)
    Path("policy.yml").write_text(policy)
    assert "below" in shell(look).stdout
    Path("graduation.yml").write_text(graduation)
    tables = re.search(r"graduation-\w+", shell(tabulate).stdout)[0]
    assert shell(publish.replace(" ID", f" {tables}")).returncode == 0
    assert {"rates.csv", "gaps.csv"} <= {file.name for file in (tmp_path / "outbox" / "lab" / tables).iterdir()}
    Path("engagement.yml").write_text(spec)
    assert "blocked" in shell(run).stdout
    Path("engagement.yml").write_text(spec.replace("method: none", "method: certified"))
    release = cli_json("run", "engagement.yml")[1]["release"]
    done = shell(publish.replace(" ID", f" {release}") + audit)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "outbox" / "lab" / release / "features.parquet").exists()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """What the Python examples take for granted: the folders of `campusgate init`, and the tutorial's files."""
    folder = tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAMPUSGATE_HOME", str(folder / "workspace"))
        cli("init", folder)
    cli("sample", folder / "exports", "--students", 800)
    (folder / "engagement.yml").write_text(examples(TUTORIAL, "yaml")[-1].replace("method: none", "method: certified"))
    return folder


@each_example("python")
def test_python_examples_run(example, project, monkeypatch):
    monkeypatch.chdir(project)
    fix_secret(Workspace())
    if invented := re.search(r"pathways-[0-9a-f]{10}", example):
        release = releases.request("include/releases/pathways.yml")
        releases.ingest(release)
        releases.check(release, "quality")
        releases.build(release)
        example = example.replace(invented[0], release.id)
    file = project / "dags" / "example.py"
    file.write_text(example)
    runpy.run_path(str(file))


def whole_files(example):
    """The specs or the policy that an example is, or is a part of."""
    given = yaml.safe_load(example)
    if isinstance(given, list):
        return whole_files(f"sources:\n{example}")
    if given.keys() <= Policy.model_fields.keys() and not isinstance(given.get("sources"), list):
        return [(Policy, example)]
    if given.keys() <= Source.model_fields.keys():  # Each line is another way to write one key of a source.
        sources = (f"- format: table\n  path: file.csv\n  {line}" for line in example.splitlines())
        return [file for source in sources for file in whole_files(source)]
    return [(Spec, example + "".join(f"\n{key}: {value}" for key, value in REST_OF_SPEC.items() if key not in given))]


@each_example("yaml")
def test_yaml_examples_are_valid(example, tmp_path):
    example = re.sub(r'"\.\.\."', lambda _: base64.b64encode(os.urandom(32)).decode(), example)
    example = example.replace("age1...", str(pyrage.x25519.Identity.generate().to_public()))
    if example.startswith("# expectations/"):
        (tmp_path / "suite.yml").write_text(example)
        assert list(expectations_in(tmp_path / "suite.yml"))
        return
    for model, text in whole_files(example):
        (tmp_path / "example.yml").write_text(text)
        loaded = load(model, tmp_path / "example.yml")
        if model is Spec:
            assert all(formats.named(source.format) for source in loaded.sources)


@each_page
def test_command_lines_name_real_commands_and_options(page):
    known = commands() | {"": {"--help", "--version"}}
    lines = [
        found[1] for line in code(page) if (found := re.search(r"(?:^|\s)campusgate (?!import)([a-z-][^#|]*)", line))
    ]
    if page.name == "commands.md":
        lines += re.findall(r"^\| `([a-z][^`]*)`", page.read_text(), re.MULTILINE)
    for line in lines:
        name = max(
            (name for name in known if f"{line} ".startswith(f"{name} " if name else "--")), key=len, default=None
        )
        assert name is not None, line
        assert set(re.findall(r"(?<!\S)\[?(--[\w-]+)", line)) <= known[name], line


@pytest.mark.parametrize("page", [*PAGES, RELEASED_MANUAL], ids=lambda page: page.name)
def test_modules_and_files_exist(page):
    text = " ".join(code(page))
    for name in re.findall(r"(?<![\w/.])campusgate(?:\.\w+)+", text):
        if "NAME" not in name and name != registry.FORMATS:  # That is a group of entry points.
            pkgutil.resolve_name(name)
    files = [name for name in re.findall(r"(?<![\w/.])\w[\w/]*/\w+\.py\b", text) if "NAME" not in name]
    assert [name for name in files if not ((ROOT / name).exists() or (PACKAGE / name).exists())] == []


@each_page
def test_links_lead_to_files_and_headings(page):
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("model", [Spec, Policy])
def test_the_reference_has_every_key(model):
    schema = model.model_json_schema()
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())}
    assert keys - words(*PAGES) == set()


def test_the_reference_has_every_command_option_and_variable():
    spans = code(DOCS / "commands.md")
    for name, options in commands().items():
        assert any(f"{span} ".startswith(f"{name} ") for span in spans), name
        assert options - words(*PAGES) == set(), name
    source = "".join(file.read_text() for file in PACKAGE.rglob("*.py"))
    for variable in set(re.findall(r"CAMPUSGATE_[A-Z]+", source)):
        assert any(span.startswith(variable) for span in spans), variable


def test_the_reference_has_every_operator_and_its_arguments():
    assert set(airflow.__all__) - words(DOCS / "airflow.md") == set()
    for name in (name for name in airflow.__all__ if name.endswith("Operator")):
        own = vars(getattr(airflow, name)).get("__init__")
        arguments = set(inspect.signature(own).parameters) if own else set()
        assert arguments - {"self", "kwargs", "trigger_rule"} - words(DOCS / "airflow.md") == set(), name


def test_the_architecture_has_every_package():
    packages = {file.parent.name for file in PACKAGE.glob("**/__init__.py") if file.parent != PACKAGE}
    assert packages - words(DOCS / "architecture.md") == set()


def test_the_readme_lists_every_page():
    linked = {ROOT / file for file in re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_the_schemas_accept_the_examples_and_catch_a_typo():
    spec, policy = (json.loads(cli("schema", of).stdout) for of in ("spec", "policy"))
    jsonschema.validate(yaml.safe_load((ROOT / "include" / "policy.yml").read_text()), policy)
    for path in (ROOT / "include" / "releases").glob("*.yml"):
        jsonschema.validate(yaml.safe_load(path.read_text()), spec)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"limits": {"kay": 10}}, policy)
