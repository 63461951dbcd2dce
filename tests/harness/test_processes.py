import sys

import psutil
import pytest

from dev.processes import Process, is_alive, wait_for

LEAVES_THE_GROUP = """
import subprocess, time
print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, flush=True)
time.sleep(600)
"""


@pytest.mark.parametrize("end", [Process.stop, Process.kill])
def test_a_child_that_left_the_process_group_is_ended_too(tmp_path, end):
    parent = Process([sys.executable, "-c", LEAVES_THE_GROUP], tmp_path / "parent.log")
    child = psutil.Process(int(wait_for(parent.log.read_text, "the child's id")))
    assert is_alive(child)

    end(parent)

    assert not is_alive(child)


def test_a_failed_program_is_reported_with_its_output(tmp_path):
    process = Process([sys.executable, "-c", "raise SystemExit('no such table')"], tmp_path / "migration.log")
    with pytest.raises(RuntimeError, match="migration exited with status 1:\nno such table"):
        process.finish()
