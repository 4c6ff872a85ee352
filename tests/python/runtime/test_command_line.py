"""The package as a new process meets it: its import, `python -m tilery` and the manual's code."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tilery.__main__ import main


def test_import_brings_no_framework_and_cpu_work_no_cuda():
    script = """if True:
        import sys, tilery
        assert not {"numpy", "torch", "cupy", "jax"} & set(sys.modules)
        import numpy
        assert tilery.sum(numpy.ones(3)) == 3
        maps = open("/proc/self/maps").read()
        assert "libtilery" in maps and "libcuda" not in maps and "libnvrtc" not in maps"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_info_says_how_to_get_a_missing_nvrtc():
    environment = {**os.environ, "TILERY_NVRTC": "/nowhere/libnvrtc.so"}
    text = subprocess.check_output(
        [sys.executable, "-m", "tilery", "info"], env=environment, text=True
    )
    assert re.search(r"^cpu +\S.* threads$", text, re.MULTILINE)
    assert re.search(r"pip install.*\n +/nowhere/libnvrtc.so", text)


def test_cache_shows_and_clears(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TILERY_CACHE_DIR", str(tmp_path))
    (tmp_path / f"cubin-{0:016}.tilery").write_bytes(bytes(2**20))
    (tmp_path / "mine").touch()
    assert main(["cache"]) == main(["cache", "--clear"]) == 0
    before, after = capsys.readouterr().out.splitlines()
    assert before == f"{tmp_path}: 1 entries, 1.0 of 512 MB"
    assert "0 entries" in after
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_the_manuals_kernels_run():
    page = (Path(__file__).parents[3] / "docs/kernels-from-python.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == 2
    exec("".join(blocks), {})
