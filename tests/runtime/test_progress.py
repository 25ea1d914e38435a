"""A long call shows that it is alive, but only to a person."""

import io
import sys
import threading

import pytest

import arimajax as aj
from arimajax._runtime import eager, progress


class Stream(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty, self.told = lambda: terminal, threading.Event()

    def write(self, text):
        if "compiling" in text:
            self.told.set()
        return super().write(text)


class Notebook(Stream):
    __module__ = "ipykernel.iostream"


def shown(stream, monkeypatch, patience):
    """What a call writes whose compilation lasts until it has been reported, or long enough."""
    compile_ = eager._compile

    def slow(*arguments):
        with progress.compiling():
            stream.told.wait(patience)
        return compile_(*arguments)

    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr(progress, "_REFRESH", 0.01)
    monkeypatch.setattr(eager, "_compile", slow)
    monkeypatch.setattr(sys, "stderr", stream)
    aj.stats.acf([1.0, 3.0, 2.0, 5.0], 3)
    return stream.getvalue()


@pytest.mark.parametrize("stream", [Stream(True), Notebook(False)], ids=["terminal", "notebook"])
def test_a_person_is_told_and_the_line_is_wiped(stream, monkeypatch):
    text = shown(stream, monkeypatch, 60)
    assert "arimajax is compiling: 00:0" in text
    assert not text.rstrip("\r").rpartition("\r")[2].strip()
    assert "\n" not in text


def test_a_log_file_gets_nothing(monkeypatch):
    assert not shown(Stream(False), monkeypatch, 0.2)


def test_a_quiet_command_shows_nothing(monkeypatch):
    with progress.quiet():
        assert not shown(Stream(True), monkeypatch, 0.2)
