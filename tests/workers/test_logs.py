import json
import logging

import pytest

from collectors.errors import ConfigError
from workers.logs import log_formatter


def test_a_record_with_a_traceback_is_one_line_of_json(monkeypatch):
    monkeypatch.setenv("BOUNDWATCH_LOG_FORMAT", "json")
    error = ValueError("two\nlines")
    fields = {"msg": "job %s", "args": (7,), "levelname": "ERROR", "exc_info": (ValueError, error, None)}
    line = log_formatter().format(logging.makeLogRecord({**fields, "job": 7, "request": object()}))
    record = json.loads(line)
    assert "\n" not in line and "request" not in record
    assert (record["level"], record["message"], record["job"]) == ("error", "job 7", 7)
    assert record["exception"] == "ValueError: two\nlines"


def test_an_unknown_format_is_refused(monkeypatch):
    monkeypatch.setenv("BOUNDWATCH_LOG_FORMAT", "xml")
    with pytest.raises(ConfigError, match="must be text or json"):
        log_formatter()
