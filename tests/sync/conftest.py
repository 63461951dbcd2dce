import pytest

from tests.sync.repositories import Memory, Reviewer


@pytest.fixture
def reviewer(tmp_path, configure):
    """A person's clone of the bare repository that sync is configured with. Its main has a DAG file."""
    reviewer = Reviewer(tmp_path)
    reviewer.push({"dags/etl.py": "# A DAG\n"})
    configure(git_url=reviewer.origin)
    return reviewer


@pytest.fixture
def memory(api):
    return Memory(api)
