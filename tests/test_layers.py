"""A folder imports only from the rows below its own, and the mathematics knows nothing of the adapters."""

import ast
import importlib.util
import subprocess
import sys
import tomllib

import pytest
from support import ROOT

ROWS = [
    {"cli"},
    {"runtime"},
    {"audit", "report"},
    {"server", "client"},
    {"strategies"},
    {"ledger", "privacy", "data", "models"},
    {"contracts", "conf", "core"},
]
ADAPTERS = {"flwr", "web3", "hydra", "omegaconf"}
MATHEMATICS = ["strategies/rules/*.py", "strategies/aggregator.py", "client/training.py", "privacy/*.py", "models/*.py"]


def module_of(path):
    return ".".join(["hedgerow", *path.relative_to(ROOT).with_suffix("").parts])


def folders_imported(source, module):
    """Imports inside functions count too."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names += [f"{base}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("hedgerow.")}


def test_every_spelling_of_an_import_is_seen():
    source = "import hedgerow.cli.main, os\nfrom ... import audit\ndef late():\n from ...server.app import server_app"
    assert folders_imported(source, "hedgerow.client.attacks.view") == {"cli", "audit", "server"}


def test_every_installed_folder_has_a_row():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {package.split(".")[1] for package in packages} == set().union(*ROWS)


@pytest.mark.parametrize(("folder", "row"), [(name, row) for row, names in enumerate(ROWS) for name in sorted(names)])
def test_a_folder_imports_only_from_the_rows_below(folder, row):
    allowed = {folder}.union(*ROWS[row + 1 :])
    imported = {module_of(path): path.read_text() for path in (ROOT / folder).rglob("*.py")}
    wrong = {module: folders_imported(source, module) - allowed for module, source in imported.items()}
    assert imported
    assert {module: folders for module, folders in wrong.items() if folders} == {}


def test_rules_training_and_accounting_load_no_adapter():
    modules = [module_of(path) for pattern in MATHEMATICS for path in ROOT.glob(pattern) if path.stem != "__init__"]
    assert all(any(ROOT.glob(pattern)) for pattern in MATHEMATICS)
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert set(modules) <= set(loaded)
    assert ADAPTERS.isdisjoint(loaded)
