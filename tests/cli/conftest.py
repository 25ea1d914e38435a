"""Run the command in this process."""

import io
from typing import NamedTuple

import pandas as pd
import pytest

from arimajax.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out), dtype=str, keep_default_na=False)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Takes a command line, and works in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(line, *more):
        return Outcome(main([*line.split(), *map(str, more)]), *capsys.readouterr())

    return command
