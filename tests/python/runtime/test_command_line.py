"""The package as a new process meets it: its import and `python -m tilery`."""

import os
import re
import subprocess
import sys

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
    (tmp_path / "tuning.tsv").write_text("tilery tuning 1\ndevice\tname\t0\twinner\n")
    assert main(["cache"]) == main(["cache", "--clear"]) == 0
    before, _, after, tuning = capsys.readouterr().out.splitlines()
    assert before == f"{tmp_path}: 1 entries, 1.0 of 512 MB"
    assert "0 entries" in after
    assert "tuning.tsv: 1 tuning results" in tuning
    assert {path.name for path in tmp_path.iterdir()} == {"mine", "tuning.tsv"}


def test_a_reader_may_stop_early():
    reader, writer = os.pipe()
    os.close(reader)
    for name in ("ops", "cache"):
        command = [sys.executable, "-m", "tilery", name]
        assert subprocess.run(command, stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)
