"""What the source keeps to, beyond its layers."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in SOURCE.rglob("*.py")
}


def imports_of(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                yield inner if inner in MODULES else node.module


def test_no_modules_import_one_another_in_a_circle():
    """Imports inside functions, and those for type checking alone, count too."""
    graph = {name: set(imports_of(tree)) & MODULES.keys() for name, tree in MODULES.items()}
    order = list(TopologicalSorter(graph).static_order())
    assert order.index("plainbayes.errors") < order.index("plainbayes.model")


def test_few_signatures_mention_any():
    def mentions_any(function):
        arguments = [x.annotation for x in ast.walk(function.args) if isinstance(x, ast.arg)]
        parts = [part for x in [*arguments, function.returns] if x for part in ast.walk(x)]
        return any(isinstance(part, ast.Name) and part.id == "Any" for part in parts)

    functions = [
        x for tree in MODULES.values() for x in ast.walk(tree) if isinstance(x, ast.FunctionDef)
    ]
    assert sum(map(mentions_any, functions)) < 0.1 * len(functions)


def test_answers_leave_the_insides_of_a_core_alone():
    insides = {"integrand", "integral", "rule", "modes", "domains", "refine", "long_sum_in"}
    used = {
        (name, node.attr)
        for name, tree in MODULES.items()
        if name.startswith("plainbayes.inference.answers.")
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in insides
    }
    assert not used
