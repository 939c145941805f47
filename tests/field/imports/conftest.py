"""From an invented export to who is paid, through the command line."""

from pathlib import Path

import pandas as pd
import pytest

import bayesbandit as bb
from tests.field.imports.helpers import NUMBERED
from tests.helpers import study


@pytest.fixture
def record(cli):
    """Gives each case's outcome or, if the import is to be `refused`, the message."""

    def run(text, options="", ids=None, refused=False, name="export.csv", **changes):
        if not Path("study.db").exists():
            design = study(
                **{"amounts": [5], "groups": {}, "batches": 1, "pay_late": False} | changes
            )
            people = pd.DataFrame({"case_id": ids or [f"c{n}" for n in NUMBERED]})
            bb.Campaign.create("study.db", design, people).assign("2027-01-04")
        if text:
            Path(name).write_text(text, "utf-8")
        said = cli(f"field record study.db {name} --as-of 2027-01-20 {options}", 2 * refused)
        run.said, cases = said.err, bb.Campaign.open("study.db").export_cases()
        run.days = cases.set_index("case_id").date
        known = cases[cases.outcome != "silent"]
        return said.err if refused else dict(zip(known.case_id, known.outcome, strict=True))

    return run
