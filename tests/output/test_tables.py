import csv

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from tmgrid.core.errors import RecipeError
from tmgrid.output.tables import check_output, write_table
from tmgrid.sources.tables import read_table

TABLE = pd.DataFrame(
    {
        "station": ["007", "北京", "=1+1"],
        "time": np.array(["2020-01-01", "2020-01-01T06:00:30", "NaT"], "M8[ms]"),
        "lat": [-30.5, 1e-5, np.nan],
        "@note": ["-5.2", 'a,"b";\nc', "-cmd"],
    }
)


def test_csv_keeps_formulas_as_text(tmp_path):
    write_table(TABLE, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["station", "time", "lat", "'@note"],
            ["007", "2020-01-01 00:00:00", "-30.5", "-5.2"],
            ["北京", "2020-01-01 06:00:30", "0.00001", 'a,"b";\nc'],
            ["'=1+1", "", "", "'-cmd"],
        ]


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_what_is_written_reads_back(tmp_path, name):
    write_table(TABLE, tmp_path / name)
    pd.testing.assert_frame_equal(read_table(tmp_path / name, []), TABLE)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@given(st.lists(st.text('=+-@,;"\n\t a1北', max_size=5), min_size=1, max_size=4))
def test_no_text_runs_as_a_formula_or_is_lost(tmp_path_factory, notes):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    write_table(pd.DataFrame({"lat": 1.0, "note": notes}), path)
    cells = pd.read_csv(path, dtype=str, keep_default_na=False)["note"]
    assert [cell.removeprefix("'") for cell in cells] == notes
    assert not cells.str.match(r"\s*(=|@|[-+].*[a=@])").any()


def test_netcdf_is_cf_point_data(tmp_path):
    write_table(TABLE.assign(tm=280.0, status=np.int8(2), count=7), tmp_path / "a.nc")
    dataset = xr.load_dataset(tmp_path / "a.nc")
    assert dataset["station"].values.tolist() == TABLE["station"].tolist()
    np.testing.assert_array_equal(dataset["time"], TABLE["time"])
    assert dataset["tm"].attrs["units"] == "K" and dataset["column__note"].attrs["long_name"] == "@note"
    assert (dataset.attrs["featureType"], dataset.attrs["tmgrid_format"]) == ("point", 1)
    assert all(variable.encoding["dtype"] != np.int64 for variable in dataset.variables.values())


def test_an_input_is_never_the_output(tmp_path):
    (tmp_path / "a.csv").write_text("x")
    (tmp_path / "link.csv").symlink_to(tmp_path / "a.csv")
    with pytest.raises(RecipeError, match="is an input"):
        check_output(tmp_path / "link.csv", [None, str(tmp_path / "a.csv")])
    with pytest.raises(RecipeError, match="ends in one of .csv"):
        write_table(TABLE, tmp_path / "a.xlsx")
