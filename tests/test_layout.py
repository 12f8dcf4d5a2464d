import ast
from pathlib import Path

import edgewhale

APPLICATIONS = {"daemon", "archive", "training", "console"}
LAYERS = [
    {"arrays", "errors", "machine"},
    {"messages", "config"},
    {"annotations", "synthesis"},
    {"audio"},
    {"detection"},
    {"stream"},
    {"mitigation", "evaluation"},
    APPLICATIONS,
    {"benchmark"},
    {"cli", "api", "__init__", "__main__"},
]
LAYER_OF = {name: number for number, names in enumerate(LAYERS) for name in names}


def imports():
    root = Path(edgewhale.__file__).parent
    for path in root.rglob("*.py"):
        importer = Path(path.relative_to(root).parts[0]).stem
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("edgewhale."):
                yield importer, node.module.split(".")[1]


def test_imports_point_up_the_layers_and_no_application_imports_another():
    pairs = {(importer, imported) for importer, imported in imports() if importer != imported}
    assert ("daemon", "stream") in pairs
    assert [(a, b) for a, b in pairs if LAYER_OF[a] < LAYER_OF[b] or {a, b} <= APPLICATIONS] == []
