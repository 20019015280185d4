import pytest

from tmgrid.accuracy import training


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(training, "write_accuracy_report", lambda *arguments: None)
