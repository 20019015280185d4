import subprocess
import sys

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
