"""DTensor and DDP, with two real processes that talk through gloo on loopback."""

import os
import subprocess
import sys
from pathlib import Path


def test_two_processes(tmp_path):
    worker = Path(__file__).with_name("distributed_worker.py")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    commands = [[sys.executable, worker, str(rank), tmp_path / "store"] for rank in range(2)]
    processes = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        assert [process.wait(240) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
