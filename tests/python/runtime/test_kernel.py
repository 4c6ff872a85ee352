"""ty.Kernel: a user's C++ tile kernel, called on Python's arrays."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

import tilery as ty

SOURCE = """
template <int Width, int Rounds = 1>
struct Scale {
  TILERY_KERNEL void operator()(auto block, auto x, auto y, auto factor) const {
    TILERY_ASSERT(x.extent(1) <= Width);
    auto row = block.load(x, ty::shape<1, Width>, block.id(0), 0) * factor;
    for (volatile int round = 0; round < Rounds; round = round + 1) {
      block.store(y, row, block.id(0), 0);
    }
  }
};
struct Matmul {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    auto total = block.accumulator(ty::shape<64, 64>);
    for (int k = 0; k < a.count(1); ++k) {
      auto right = block.load(b, block.id(1), k);
      total = ty::mma(block.load(a, block.id(0), k), ty::transpose(right), total);
    }
    block.store(c, total, block.id(0), block.id(1));
  }
};
"""
scale = ty.Kernel(SOURCE, "Scale<64>")


def test_aligned_then_offset_views(device):
    for offset in range(4):
        x = torch.randn(5, 68, device=device)[:, offset : offset + 64]
        y = torch.zeros(5, 68, device=device)
        scale(x, y[:, offset : offset + 64], 0.5, grid=(5,))
        assert torch.equal(y[:, offset : offset + 64], x * 0.5)
        assert y.count_nonzero() == x.count_nonzero()


def test_numpy_arrays_and_scalars():
    x = np.arange(12, dtype=">f4").reshape(3, 4)[::-1]
    y = np.empty((3, 4), np.float32)
    scale(x, y, np.float16(1.5), grid=3)
    np.testing.assert_array_equal(y, x * 1.5)


def test_a_read_only_array_cannot_be_stored_to():
    y = np.broadcast_to(np.float32(1), (2, 2))
    with pytest.raises(RuntimeError, match=r"line 8: +block\.store\(y, row"):
        scale(y, y, 2.0, grid=2)


@pytest.mark.parametrize("k", [128, 75])
def test_pipelined_partitions(device, k):
    a, b = (torch.randint(-4, 5, (n, k), device=device).bfloat16() for n in (100, 70))
    c = torch.empty(100, 70, device=device)
    tiles = [ty.pipelined(ty.partition(x, (64, 64))) for x in (a, b)]
    ty.Kernel(SOURCE, "Matmul")(*tiles, c, grid=(2, 2))
    assert torch.equal(c.double(), a.double() @ b.double().T)


def test_tuning_picks_the_faster_and_doubles_in_place_once(device):
    slow, fast = "Scale<64, 20000>", "Scale<64>"
    x = torch.full((20, 50), 3.0, device=device)
    assert ty.Kernel(SOURCE, [slow, fast])(x, x, 2.0, grid={slow: 20, fast: (20,)}) == fast
    assert torch.equal(x, torch.full_like(x, 6))


def test_an_assertion_and_the_checked_mode_raise():
    with pytest.raises(ValueError, match=r"your source:5: assertion failed"):
        scale(torch.ones(1, 65), torch.ones(1, 65), 1.0, grid=1)
    with pytest.raises(ValueError, match="block"):
        scale(torch.ones(2, 8), torch.ones(8).expand(2, 8), 1.0, grid=2, checked=True)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        (["text"], {"grid": 1}, TypeError, "must be an array, but got str"),
        ([2**63], {"grid": 1}, ValueError, "64-bit integer"),
        ([], {"grid": (1.5,)}, TypeError, "grid must be a 64-bit integer, but got 1.5"),
        ([], {"grid": -1}, ValueError, r"but got \(-1,\)"),
        ([], {"grid": {"Other": 1}}, ValueError, "grid has no value for 'Scale<64>'"),
        ([], {"grid": 1, "threads": 2**40}, ValueError, "threads"),
        ([ty.partition(np.ones(4), 0)], {"grid": 1}, ValueError, r"but got \(0,\)"),
    ],
)
def test_bad_calls(arguments, options, error, words):
    with pytest.raises(error, match=words):
        scale(*arguments, **options)


def test_a_kernel_from_a_file_pickles_and_copies_without_it(tmp_path):
    path = tmp_path / "scale.hpp"
    path.write_text(SOURCE)
    kernel = ty.Kernel(path, "Scale<64>")
    path.unlink()
    x = np.ones((2, 8), np.float32)
    for each in (pickle.loads(pickle.dumps(kernel)), copy.deepcopy(kernel)):
        each(x, x, 2.0, grid=2)
    assert (x == 4).all()


def test_a_missing_compiler_is_named(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(RuntimeError, match=r"no-such-compiler did not start.*CXX"):
        ty.Kernel(SOURCE, "Scale<32>")(grid=1)


def test_a_file_with_a_byte_order_mark_runs_in_a_forked_child(tmp_path):
    path = tmp_path / "scale kernel.hpp"
    path.write_text(SOURCE, encoding="utf-8-sig", newline="\r\n")
    # The parent starts OpenMP's threads, which the child lacks; only then is the kernel loaded.
    script = """if True:
        import os, pathlib, sys, numpy as np, tilery as ty
        x = np.ones((8, 8), np.float32)
        source = pathlib.Path(sys.argv[1])
        ty.Kernel(source, "Scale<64>")(x, x, 2.0, grid=8)
        if os.fork() == 0:
            ty.Kernel(source, "Scale<64, 20000>")(x, x, 2.0, grid=8)
            os._exit(int(x.max()))
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))"""
    environment = {**os.environ, "OMP_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, "-c", script, path], env=environment, timeout=300)
    assert done.returncode == 4


@pytest.mark.gpu
def test_a_first_call_in_a_capture_on_a_side_stream():
    x, y = torch.ones(4, 48, device="cuda"), torch.zeros(4, 48, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        ty.Kernel(SOURCE, ["Scale<48>", "Scale<96>"])(x, y, 3.0, grid=4, threads=32)
    x.fill_(2)
    graph.replay()
    assert torch.equal(y, x * 3)


def test_a_new_process_sees_an_edited_header(tmp_path):
    header = tmp_path / "my factor.hpp"
    body = "block.store(y, block.full(ty::shape<1>, factor), 0);"
    kernel = f"struct K {{ void operator()(auto block, auto y) const {{ {body} }} }};"
    source = f'#include "{header}"\n{kernel}'
    script = (
        "import sys, numpy, tilery; y = numpy.zeros(1); "
        "tilery.Kernel(sys.argv[1], 'K')(y, grid=1); print(y[0])"
    )
    for factor in (2.0, 3.0):
        header.write_text(f"constexpr double factor = {factor};")
        assert float(subprocess.check_output([sys.executable, "-c", script, source])) == factor


def test_fast_math_is_refused(monkeypatch):
    monkeypatch.setenv("TILERY_CXXFLAGS", "-ffast-math")
    x = np.ones((1, 3))
    with pytest.raises(RuntimeError, match="cannot be built with -ffast-math"):
        ty.Kernel(SOURCE, "Scale<3>")(x, x, 2, grid=1)
