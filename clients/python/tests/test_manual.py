"""The examples of docs/python.md run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

from rig import Server

MANUAL = Path(__file__).parents[3] / "docs/python.md"


def test_the_examples(idle_server: Server) -> None:
    token = idle_server.token("read,lease,hold,release,evidence,operate")
    idle_server.start(tcp=True)
    env = os.environ | {"SANDHOLD_SERVER": idle_server.address, "SANDHOLD_TOKEN": token}

    def run(example: str) -> str:
        command = [sys.executable, "-W", "error", "-c", example]
        return subprocess.check_output(command, env=env, cwd=idle_server.folder, text=True)

    lease, async_lease, hold, ending = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    assert run(lease) == "build on process/dev-7\ntest on process/dev-7\n"
    assert run(async_lease) == "working on process/dev-7\n"
    assert run(hold) == "stop confirmed: True\ndev-7 SUSPENDED INC-4711\n"
    assert run(lease) == "not started: HELD INC-4711\n"
    assert run(ending).endswith("dev-7 RUNNING\n")
    assert (idle_server.folder / "INC-4711.tar.gz").is_file()
