"""Saving and opening a fit."""

import h5py
import pandas as pd
import pytest

import bayesbandit as bb


def test_a_saved_fit_is_whole(known, tmp_path):
    known.save(tmp_path / "fit.nc")
    loaded = bb.load_fit(tmp_path / "fit.nc")
    assert loaded.groups == ["Māori", "other"]
    assert loaded.hash == known.hash
    assert loaded.forecast().identical(known.forecast())
    pd.testing.assert_frame_equal(loaded.diagnostics().table, known.diagnostics().table)


def test_bad_fit_files_say_which_kind(fit, tmp_path):
    path = tmp_path / "fit.nc"
    fit.save(path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 99
    with pytest.raises(bb.InputError, match="newer format"):
        bb.load_fit(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(bb.InputError, match="truncated"):
        bb.load_fit(path)
    with pytest.raises(bb.InputError, match="not a bayesbandit fit"):
        bb.load_fit(bb.example_data("panel"))
