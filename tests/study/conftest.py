import pytest


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the charts takes longer than a small study."""
    monkeypatch.setattr("skprune.study._run.write_report", lambda study, path: None)
