"""An output replaces no file that holds something else."""

import pandas as pd
import pytest


def test_an_output_that_the_user_has_added_to_is_not_replaced(cli, running):
    for _ in range(2):
        cli("field export study.db --wave 2027 --out waves.csv")
        cli("field assign study.db --on 2027-01-04 --frame frame.csv --out offers.csv")
    cli("field assign study.db --on 2027-01-04 --out offers.csv")
    pd.read_csv("offers.csv").assign(notes="called").to_csv("offers.csv", index=False)
    assert "lost: notes" in cli("field assign study.db --on 2027-01-04 --out offers.csv", 2).err
    wave = pd.read_csv("waves.csv")
    pd.concat([wave.assign(wave=2026), wave]).to_csv("waves.csv", index=False)
    assert "several waves" in cli("field export study.db --wave 2027 --out waves.csv", 2).err


def test_an_added_sheet_or_column_of_phone_numbers_is_not_lost(cli, running):
    cli("field pay study.db --out p.xlsx")
    with pd.ExcelWriter("p.xlsx", mode="a", engine="openpyxl") as book:
        pd.DataFrame({"code": ["A1"]}).to_excel(book, sheet_name="gift cards")
    assert "more than one sheet" in cli("field pay study.db --again 1 --out p.xlsx", 2).err
    running.export_cases().assign(phone="555").to_csv("cases.csv", index=False)
    assert "lost: phone" in cli("field export study.db --out cases.csv", 2).err


@pytest.mark.parametrize("options", ["", "--frame frame.csv --qualtrics"])
def test_one_batchs_offers_do_not_replace_anothers_unasked(cli, running, options):
    for _ in range(2):
        cli(f"field assign study.db --on 2027-01-04 --out offers.csv {options}")
    line = f"field assign study.db --on 2027-01-11 --out offers.csv {options}"
    assert "offers of another batch" in cli(line, 2).err
    cli(f"{line} --yes")
