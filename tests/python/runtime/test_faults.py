"""What a production user meets: odd text, shared caches and huge arrays."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch

import tilery as ty

DOUBLE = """
struct Double {
  TILERY_KERNEL void operator()(auto block, auto x) const {
    block.store(x, 2 * block.load(x, ty::shape<8>, 0), 0);
  }
};"""


@pytest.mark.parametrize(
    "name", ['f"); */ \\\n#error in the name\n', "1 größe", "", "9" * 999], ids=len
)
def test_a_functions_name_stays_text(device, name):
    def function(x):
        return x + 1

    function.__name__ = function.__qualname__ = name
    x = torch.ones(5, device=device)
    plan = ty.plan(ty.fuse(function), x)
    assert (plan(x) == 2).all()
    assert plan.kernels[0].source.isascii()
    assert not re.search("#error", plan.kernels[0].source)


def test_a_path_stays_one_argument_of_the_compiler(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = "-a 'b' \"c\"; $(touch ran) `touch ran`"
    (tmp_path / odd).mkdir(mode=0o700)
    monkeypatch.setenv("TMPDIR", odd)
    monkeypatch.setenv("TILERY_CACHE_DIR", odd)
    x = np.ones(8, np.float32)
    ty.Kernel(DOUBLE, "Double")(x, grid=1)
    assert (x == 2).all()
    assert [path.name for path in tmp_path.iterdir()] == [odd]
    assert {path.suffix for path in (tmp_path / odd).iterdir()} == {".tilery"}


FUSED = """
import sys, numpy as np, tilery as ty
x = np.full(3, 2, np.float32)
if sys.argv[1] == "cuda":
    import torch
    x = torch.from_numpy(x).cuda()
print(ty.fuse(lambda x: ty.relu(x * {}))(x).tolist())
"""


def run(script, device, **settings):
    command = [sys.executable, "-c", script, device]
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)


def test_functions_that_differ_in_a_constant_share_a_cache(device, tmp_path):
    for constant in (3.0, 5.0):
        result = run(FUSED.format(constant), device, TILERY_CACHE_DIR=str(tmp_path))
        assert result.stdout == f"{[2 * constant] * 3}\n", result.stderr


def test_an_unusable_cache_costs_one_warning(device):
    script = FUSED.format(3) + "ty.sum(x[:, None] * ty.add(x, 1), 1)\n"
    script += "for n in (9_000, 90_000): ty.plan(ty.softmax, np.ones((64, n)), tune=True)"
    result = run(script, device, TILERY_CACHE_DIR="/dev/null/cache")
    assert (result.returncode, result.stdout) == (0, "[6.0, 6.0, 6.0]\n"), result.stderr
    (warning,) = re.findall("tilery: warning: .*", result.stderr)
    assert "TILERY_CACHE_DIR" in warning


def test_positions_beyond_2_to_the_32_on_the_cpu():
    column = np.zeros((2**16 + 1, 1), np.int32)
    column[-1] = 1
    assert ty.argmax(np.broadcast_to(column, (2**16 + 1, 2**16))) == 2**32


def test_offsets_beyond_2_to_the_32_on_the_cpu():
    # Only the pages that are touched take memory.
    x = np.zeros((3, 2**31 + 5), np.uint8)[:, -100:]
    x[:] = np.arange(3)[:, None]
    ty.add(x, 1, out=x)
    assert ty.sum(x, 1).tolist() == [100, 200, 300]
    assert ty.sum(x, 0).tolist() == [6] * 100
