from datetime import timedelta

import pandas as pd
import pytest

import tmgrid
from tests.soundings import TIME, csv, igra, levels
from tmgrid.cli import main


def test_a_row_per_sounding_and_a_count_per_reason(tmp_path, capsys):
    (tmp_path / "a.txt").write_text(igra(levels()) + igra(levels()[:9], TIME + timedelta(days=1)))
    for _ in range(2):  # the second run finds its own output in the folder
        assert main(["soundings", str(tmp_path), "-o", str(tmp_path / "out.csv"), "--constants", "zhang"]) == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert " ".join(table) == "station time lat lon height ps ts es tm pwv zhd zwd ztd"
    expected = tmgrid.read_soundings(tmp_path / "a.txt", constants="zhang").table
    assert table.zwd.tolist() == pytest.approx(expected.zwd.tolist(), abs=1e-5)
    assert "1  humidity stops below" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["empty.txt", "absent.txt"])
def test_nothing_usable_is_a_failure(tmp_path, capsys, name):
    (tmp_path / "empty.txt").touch()
    assert main(["soundings", str(tmp_path / name), "-o", str(tmp_path / "out.csv")]) == 1
    assert name in capsys.readouterr().err and not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("name", ["a.csv", "."])
def test_an_input_is_never_overwritten(tmp_path, name):
    (tmp_path / "a.csv").write_text(csv(levels()))
    assert main(["soundings", str(tmp_path / name), "-o", str(tmp_path / "a.csv")]) == 2
    assert (tmp_path / "a.csv").read_text() == csv(levels())
