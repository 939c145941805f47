import gc
import shlex
from types import SimpleNamespace

import pytest

import bayesbandit as bb
from bayesbandit.cli.main import main
from tests import helpers

# With every library loaded, looking for garbage as often as Python likes would take a good while.
gc.set_threshold(200_000)


@pytest.fixture(scope="session")
def fit():
    """One real fit of the simulated panel, shared to keep the suite quick."""
    return bb.fit_wta(bb.example_data("panel"), **helpers.PANEL, currency="USD", seed=1)


@pytest.fixture
def ledger(tmp_path):
    return tmp_path / "study.db"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, expect=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == expect, f"{line}\n{err}"
        return SimpleNamespace(out=out, err=err)

    return run
