import json
from types import SimpleNamespace

import pytest

from skprune.cli import main


@pytest.fixture
def run(capsys):
    """Run a command line in this process."""

    def run(line):
        status = main(line.split())
        out, err = capsys.readouterr()
        record = json.loads(out, parse_constant=pytest.fail) if "--json" in line and out else None
        return SimpleNamespace(status=status, out=out, err=err, json=record)

    return run


@pytest.fixture
def refusal(run):
    """The one line with which a command is refused."""

    def refusal(line):
        done = run(line + " -q")
        assert (done.status, done.out) == (1, "")
        assert done.err.startswith("skprune: error: ")
        assert done.err.count("\n") == 1
        return done.err

    return refusal
