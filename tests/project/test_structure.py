"""The rules of docs/architecture.md."""

import ast
import re
import subprocess
import sys
import tomllib
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORE = sorted((ROOT / "core").rglob("*.py"))
SOURCE = [*CORE, *ROOT.glob("*.py"), *ROOT.glob("callbacks/**/*.py"), *ROOT.glob("components/**/*.py")]


def imports(file):
    """Every dotted name that a file imports, at any depth."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_core_imports_nothing_of_the_dashboard():
    banned = ("dash", "plotly", "flask", "plantwatch.app", "plantwatch.callbacks", "plantwatch.components")
    assert [(file.name, name) for file in CORE for name in imports(file) if name.startswith(banned)] == []


@pytest.mark.parametrize(
    ("parent", "low", "high"), [("core", "learning", "service"), ("core/service", "jobs", "live")]
)
def test_packages_form_no_cycle(parent, low, high):
    needs, prefix = defaultdict(set), f"plantwatch.{parent.replace('/', '.')}."
    for file in (ROOT / parent).rglob("*.py"):
        package = file.relative_to(ROOT / parent).parts[0].removesuffix(".py")
        used = {name.removeprefix(prefix).split(".")[0] for name in imports(file) if name.startswith(prefix)}
        needs[package] |= used - {package}
    order = list(TopologicalSorter(needs).static_order())
    assert order.index(low) < order.index(high)


def attributes(file):
    return {
        node.attr for node in ast.walk(ast.parse(file.read_text("utf-8"))) if isinstance(node, ast.Attribute)
    }


def test_pages_and_the_tour_know_a_stream_only_by_its_commands_and_snapshots():
    inside = {"streams", "replays", "assessor", "pace", "simulator", "lock"}
    pages = [*ROOT.glob("callbacks/**/*.py"), *ROOT.glob("components/**/*.py")]
    outsiders = [*pages, *ROOT.glob("core/service/demos/*.py")]
    assert [(file.name, attributes(file) & inside) for file in outsiders if attributes(file) & inside] == []
    assert [file.name for file in pages if any(".live.stream" in name for name in imports(file))] == []


def test_no_class_name_is_defined_twice():
    homes = defaultdict(list)
    for file in sorted(SOURCE):
        for node in ast.parse(file.read_text("utf-8")).body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(file.relative_to(ROOT).as_posix())
    # An event is one thing in both places: as the library returns it, and as the service stores it.
    allowed = {"Event": ["core/detection/findings.py", "core/store/schema.py"]}
    assert {name: files for name, files in homes.items() if len(files) > 1} == allowed


def test_no_statement_needs_a_later_sqlite_than_the_oldest():
    assert [file.name for file in SOURCE if ".returning(" in file.read_text(encoding="utf-8")] == []


def test_nothing_pickles():
    assert [file.name for file in SOURCE if {"pickle", "dill", "cloudpickle"} & set(imports(file))] == []


@pytest.mark.parametrize(
    "code",
    [
        "from plantwatch import Monitor, assess_loop, read_table, simulate",
        "import plantwatch.core.service.jobs.worker, plantwatch.core.service.models.train_job",
        "from plantwatch.cli import plantwatch as p; [p.get_command(None, n) for n in p.list_commands(None)]",
    ],
    ids=["library", "worker", "commands"],
)
def test_dash_is_loaded_only_for_serving(code, tmp_path):
    script = f"{code}; import sys; sys.exit('dash' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [file.parent.relative_to(ROOT).parts for file in SOURCE if file.name == "__init__.py"]
    assert sorted(listed) == sorted(".".join(["plantwatch", *parts]) for parts in folders)


def test_every_file_that_the_architecture_names_exists():
    named = re.findall(
        r"`([a-z_]+/[a-z_/]+\.(?:py|js))`", (ROOT / "docs" / "architecture.md").read_text("utf-8")
    )
    assert named
    assert [
        name for name in named if not any((base / name).exists() for base in (ROOT, ROOT / "core/service"))
    ] == []
