"""Rules of the package's layout that the import contracts cannot state."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

PACKAGE = Path(__file__).parents[1] / "migrator"


def test_no_modules_import_each_other_in_a_ring():
    graph = grimp.build_graph("migrator", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}

    in_order = list(TopologicalSorter(imports).static_order())  # a ring raises CycleError, which names it

    assert len(in_order) == len(graph.modules) > 100


def test_no_word_names_two_classes():
    names = Counter(
        node.name.lstrip("_")
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ClassDef)
    )

    assert [name for name, count in names.items() if count > 1] == []
