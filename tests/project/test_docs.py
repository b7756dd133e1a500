"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[name].read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(name, "python")])
def test_python_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(blocks(name, "python")), name, "exec"), {"__name__": "__main__"})


def test_command_examples(tmp_path):
    (session,) = blocks("reference.md", "console")
    for line in session.splitlines():
        program, *arguments = shlex.split(line.removeprefix("$ "))
        subprocess.run([Path(sys.executable).with_name(program), *arguments], cwd=tmp_path, check=True)
    assert "unknown" in (tmp_path / "events.csv").read_text()


@pytest.mark.parametrize("name", PAGES)
def test_links(name):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[name].read_text(encoding="utf-8"))
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []


def test_the_readme_leads_to_every_page():
    readme = PAGES["README.md"].read_text(encoding="utf-8")
    assert [name for name in PAGES if f"(docs/{name})" not in readme] == ["README.md"]
