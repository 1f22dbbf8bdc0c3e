"""Hedgerow as a user gets it: from a wheel or a git URL, in an environment outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from support import ROOT

NOT_INSTALLED = {"benchmarks", "docs", "examples", "tests", "tools"}
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
# Tests reach no package index: the build tools and the dependencies are those that are installed already.
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"]


def call(*command, cwd=None):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as one commit, so that no ignored or stale build output can help."""
    folder = tmp_path_factory.mktemp("repository")
    for name in call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*author, "commit", "--message", "All"]):
        call("git", *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    call(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder := tmp_path_factory.mktemp("wheel"), repository)
    (built,) = folder.glob("*.whl")
    return built


def install(requirement):
    """The programs of a new environment, which sees this one's dependencies but not its editable Hedgerow."""
    venv.create(home := Path("environment").resolve(), symlinks=True)
    (packages,) = home.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    call(home / "bin/python", *PIP[1:], "install", *OFFLINE, "--ignore-installed", requirement)
    found = call(home / "bin/python", "-c", "import hedgerow.cli; print(hedgerow.cli.__file__)")
    assert Path(found.strip()).is_relative_to(packages)
    return home / "bin"


def test_the_wheel_holds_every_source_file_under_one_name(repository, wheel):
    paths = [Path(name) for name in call("git", "ls-files", cwd=repository).splitlines()]
    sources = {
        f"hedgerow/{path}"
        for path in paths
        if len(path.parts) > 1 and path.parts[0] not in NOT_INSTALLED and not any(p.startswith(".") for p in path.parts)
    }
    samples = "server/app.py", "conf/strategy/krum.yaml", "report/templates/run.jinja", "contracts/HedgerowLedger.json"
    assert sources >= {f"hedgerow/{name}" for name in samples}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == sources


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_runs_in_an_empty_folder_and_beside_the_users_own_modules(origin, repository, wheel):
    programs = install(wheel if origin == "wheel" else f"git+{repository.as_uri()}")
    for name in ("empty", "own"):
        Path(name).mkdir()
    for name in ("client", "server"):
        Path("own", f"{name}.py").write_text(f"raise SystemExit('{name}.py of the user was imported')")
    # With `python -m`, the working folder comes first on the import path.
    as_module = [programs / "python", "-m", "hedgerow.cli.main"]
    for folder, command in [("empty", [programs / "hedgerow"]), ("own", as_module)]:
        call(*command, "run", "rounds=3", "sites=4", cwd=folder)
        (summary,) = Path(folder).glob("runs/*/summary.json")
        assert json.loads(summary.read_bytes())["rounds"] == 3
        assert "hedgerow verify" in summary.with_name("report.html").read_text()
