import io
import logging
import sys

import pytest

from fairface_tf.runtime import progress


@pytest.mark.parametrize("terminal", [True, False])
def test_bars_count_and_show_only_on_a_terminal(terminal, monkeypatch, caplog):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_DELAY", 0)
    progress._display.cache_clear()
    with caplog.at_level(logging.INFO, "fairface_tf"), progress.bar("[/outer]", 9) as outer:
        outer.update(4)
        assert list(progress.track("ab", "inner", 2)) == ["a", "b"]
    progress._display.cache_clear()
    assert outer.n == 4
    assert [text in screen.getvalue() for text in ("[/outer]", "4/9", "inner")] == [terminal] * 3
