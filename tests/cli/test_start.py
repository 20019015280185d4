import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from tmgrid.cli import COMMANDS, main


def test_help_lists_every_command_and_loads_no_library():
    run = subprocess.run([sys.executable, "-X", "importtime", "-m", "tmgrid", "--help"], capture_output=True, text=True)
    assert all(name in run.stdout for name in COMMANDS)
    assert "tmgrid.cli" in run.stderr
    assert "numpy" not in run.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_describes_its_own_arguments(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert "positional arguments" in capsys.readouterr().out


@pytest.mark.parametrize("is_terminal", [True, False])
def test_log_lines_carry_the_utc_time_unless_on_a_terminal(is_terminal, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    assert main(["build", str(tmp_path / "absent.yaml")]) == 2
    first_word = capsys.readouterr().err.split()[0]
    if is_terminal:
        assert first_word == "tmgrid:"
    else:
        assert abs(datetime.now(UTC) - datetime.fromisoformat(first_word)) < timedelta(minutes=5)
