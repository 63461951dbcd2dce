from tests.api.conftest import admin, task
from tests.cli.conftest import cli
from tests.sync.conftest import reviewer

__all__ = ["admin", "cli", "reviewer", "task"]
