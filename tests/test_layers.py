"""Imports point down the layers of docs/architecture.md, wherever in a file they stand."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "src/gapweave"
PUBLIC = {"__init__", "api", "imputer"}
LAYERS = [
    {"core"},
    {"ensemble"},
    {"experts"},
    {"methods"},
    {"tables"},
    {"pipeline"},
    {"report"},
    PUBLIC | {"result", "io", "distributed"},
    {"experiments"},
    {"cli"},
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer}
MODULES = sorted(PACKAGE.rglob("*.py"))


def imported(node):
    """The dotted names that the code imports when it runs, which leaves out those for annotations alone."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "Imports are absolute."
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imported(child)


@pytest.fixture(scope="module")
def imports():
    """Pairs of a module and a name that it imports, both as tuples of their parts."""
    return [
        (module.relative_to(PACKAGE).with_suffix("").parts, tuple(name.split(".")))
        for module in MODULES
        for name in imported(ast.parse(module.read_text("utf-8")))
    ]


def height(part):
    return HEIGHT.get(part, HEIGHT["api"])


def test_every_folder_has_a_layer():
    assert {marker.parent.name for marker in PACKAGE.glob("*/__init__.py")} <= HEIGHT.keys()


def test_only_the_public_modules_lie_at_the_top():
    assert {module.stem for module in PACKAGE.glob("*.py")} == PUBLIC


def test_imports_point_down(imports):
    ours = [(module, name) for module, name in imports if name[0] == "gapweave"]
    assert ours
    assert [(module, name) for module, name in ours if height(name[1] if name[1:] else "api") > height(module[0])] == []


def test_only_the_neural_methods_import_torch(imports):
    assert {module[:2] for module, name in imports if name[0] == "torch"} == {("methods", "neural")}


def test_the_architecture_page_names_every_part():
    page = (PACKAGE.parents[1] / "docs/architecture.md").read_text("utf-8")
    parts = {module.relative_to(PACKAGE).with_suffix("").parts[0] for module in MODULES} - {"__init__"}
    assert {part for part in parts if f"`{part}`" not in page and f"`{part}/`" not in page} == set()
