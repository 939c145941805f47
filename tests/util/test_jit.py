"""Compiled code is kept on disk. It must never be stale, and never be in the way."""

import ast
import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

import bayesbandit
from bayesbandit._util.jit import KERNEL_FILES, source_files
from bayesbandit.wta.sampler.compiled import MODEL_FILES

PACKAGE = Path(bayesbandit.__file__).parent
CHOOSE = "import bayesbandit as bb; print(bb.Thompson([7], value=9).choose())"


def module_of(file):
    return ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts)


def imported_from(file):
    """The file that each name imported from the package comes from."""
    return {
        alias.asname or alias.name: Path(importlib.import_module(node.module).__file__)
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("bayesbandit")
        for alias in node.names
    }


def test_every_file_that_a_kernel_is_made_from_is_in_the_cache_key():
    needed = set()
    for file in PACKAGE.rglob("*.py"):
        if "import" in (text := file.read_text(encoding="utf-8")) and "_util.jit" in text:
            homes = imported_from(file)
            for value in vars(importlib.import_module(module_of(file))).values():
                if isinstance(value, Dispatcher) and value.__module__ == module_of(file):
                    used = value.py_func.__code__.co_names
                    if others := {homes[name] for name in used if name in homes}:
                        needed |= {file, *others}
    assert len(needed) > 4
    assert needed - set(source_files(*KERNEL_FILES)) == set()


def test_every_file_that_the_model_is_made_from_is_in_its_key():
    graph = [PACKAGE / "wta/model/model.py", PACKAGE / "wta/sampler/density.py"]
    needed = {home for file in graph for home in [file, *imported_from(file).values()]}
    assert needed == set(source_files(*MODEL_FILES))


def run(script, folder, **environment):
    """In a fresh process, with a copy of the package that has no compiled code yet."""
    if not (folder / "bayesbandit").exists():
        shutil.copytree(
            PACKAGE, folder / "bayesbandit", ignore=shutil.ignore_patterns("__pycache__")
        )
    kept = {key: value for key, value in os.environ.items() if key != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=folder, env=kept | environment, text=True)


@pytest.mark.parametrize("ending", ["nbi", "nbc"])
@pytest.mark.slow
def test_a_damaged_cache_is_made_again(tmp_path, ending):
    assert run(CHOOSE, tmp_path) == "7.0\n"
    damaged = {file: bytearray(file.read_bytes()) for file in tmp_path.rglob(f"*choose*.{ending}")}
    for file, content in damaged.items():
        content[len(content) // 2 :] = bytes(len(content) - len(content) // 2)
        file.write_bytes(content)
    assert run(CHOOSE, tmp_path) == "7.0\n"
    assert damaged
    assert all(file.read_bytes() != content for file, content in damaged.items())


@pytest.mark.slow
def test_a_fit_needs_no_folder_to_write_to_and_ignores_floatx(tmp_path):
    # A file in a folder's place stops even a user who may write anywhere.
    run("pass", tmp_path, PYTHONDONTWRITEBYTECODE="1")
    for folder in list((tmp_path / "bayesbandit").glob("**/")):
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home" / "none"))
    script = (
        "import pandas, bayesbandit as bb\n"
        "data = pandas.DataFrame({'pay': [0, 5], 'n': 400, 'y': [80, 160]})\n"
        "print(bb.fit_wta(data, amount='pay', response='y', trials='n', seed=1).hash)"
    )
    usual = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert run(script, tmp_path, **nowhere, PYTENSOR_FLAGS="floatX=float32") == usual
