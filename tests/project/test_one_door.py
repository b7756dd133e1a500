"""Whatever changes what a model is taught passes `teaching.teach`."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]
TABLES = {"Label", "Verdict", "PlantClass"}
WRITES = {"delete", "update", "insert", "_insert"}
FIELDS = {"merged_into", "undone", "verdict_id", "dropped", "stopped_tag_id", "stopped_below"}
FOUNDING = {
    "core/service/demos/demo_reset.py:reset",
    "core/service/demos/demo_reset.py:_rewind",
    "core/service/demos/first_history_job.py:run",
    "core/service/plants/demos.py:add_once",
    "core/service/transfer/import_archive_job.py:run",
    "core/service/transfer/import_dataset_job.py:run",
}
"""These make a plant, or put a demo back as it was made: there is no earlier teaching to protect."""


def called(node):
    return isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", None))


def outside_the_door(node):
    if not (isinstance(node, ast.With) and any(called(item.context_expr) == "teach" for item in node.items)):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from outside_the_door(child)


def writes(node, helpers):
    sets_a_field = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and node.attr in FIELDS
    changes_rows = called(node) in WRITES and any(getattr(a, "id", None) in TABLES for a in node.args)
    return sets_a_field or changes_rows or called(node) in {*helpers, "Label", "Verdict", "describe_class"}


def bypasses(sources):
    """A function that is handed a transaction may write. Then its callers count as writing."""
    functions = {
        (file, node.name): node
        for file, text in sources.items()
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.FunctionDef)
    }
    helpers = set()
    while True:
        writers = {
            key for key, f in functions.items() if any(writes(n, helpers) for n in outside_the_door(f))
        }
        handed = {key for key in writers if "db" in [a.arg for a in functions[key].args.args]}
        if helpers == (helpers := {name for _, name in handed}):
            return {f"{file}:{name}" for file, name in writers - handed}


def test_nothing_goes_round_the_door():
    files = [
        file
        for folder in ("core/service", "core/commands", "callbacks")
        for file in (ROOT / folder).rglob("*.py")
    ]
    assert (
        bypasses({file.relative_to(ROOT).as_posix(): file.read_text("utf-8") for file in files}) == FOUNDING
    )


def test_a_way_round_would_be_found():
    source = """
def helper(db): db.add(Label())
def through(workspace):
    with teach(workspace) as (db, _): helper(db)
def around(workspace):
    with workspace.store.change() as (db, _): helper(db)
def directly(verdict): verdict.undone = True
"""
    assert bypasses({"a.py": source}) == {"a.py:around", "a.py:directly"}
