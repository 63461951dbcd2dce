"""Writes a release's public interface. ``record_data.py`` says how to run it."""

import json

from tests.released import interface
from tests.released.stored import RELEASE


def test_record(api):
    assert not (RELEASE / "openapi.json").exists(), "A release's files are never written again."
    RELEASE.mkdir(exist_ok=True)
    parts = {name: getattr(interface, name)() for name in ("commands", "settings", "tools", "python")}
    for name, part in (parts | {"openapi": interface.openapi(api)}).items():
        (RELEASE / f"{name}.json").write_text(json.dumps(part, indent=1) + "\n")
