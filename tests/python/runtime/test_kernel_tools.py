"""A Kernel's report, grids, tuning and headers, and a Kernel as an operator of PyTorch's."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

import tilery as ty

EXAMPLES = Path(__file__).parents[3] / "examples/kernels"

SOURCE = """
struct Square {
  TILERY_KERNEL void operator()(auto block, auto x, double factor, auto y) const {
    const auto tile = block.load(x, block.id(0));
    block.store(y, tile * tile * factor, block.id(0));
  }
};
struct Slope {
  TILERY_KERNEL void operator()(auto block, auto g, auto x, double factor, auto dx) const {
    const auto at = [&](auto view) { return block.load(view, ty::shape<64>, block.id(0)); };
    block.store(dx, at(g) * at(x) * (2 * factor), block.id(0));
  }
};
struct Standard {
  TILERY_KERNEL void operator()(auto block, auto y) const {
    const int32_t count = std::min<std::int64_t>(y.extent(0), 3);
    block.store(y, ty::crop(block.full(ty::shape<8>, -INFINITY), ty::axis<0>, 0, count), 0);
  }
};
struct Product {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    const auto left = block.load(a, 0, 0);
    const auto scores = ty::mma(left, ty::transpose(block.load(b, 0, 0)), ty::from_zero);
    const auto seen = ty::iota(scores, ty::axis<0>) >= ty::iota(scores, ty::axis<1>);
    block.store(c, ty::select(seen, scores, 0), 0, 0);
    block.store(c, ty::reshape(scores, ty::shape<32, 128>), 2, 0);
  }
};
"""
square_kernel = ty.Kernel(SOURCE, "Square")


def tiles(array, *tile, **options):
    return ty.pipelined(ty.partition(array, tile), **options)


def test_a_report_names_each_product_and_trip_with_its_line():
    x = torch.empty(64, 64, dtype=torch.bfloat16)
    kernel, arguments = ty.Kernel(SOURCE, "Product"), (tiles(x, 64, 64, stages=1), tiles(x, 64, 64))
    report = kernel.compile(*arguments, torch.empty(96, 128), gpu="sm_90", stages=3)
    assert report.products == ((23, "wgmma for 64x64x64"),)
    assert [(line, text.split()[0]) for line, text in report.trips] == [(26, "16384")]
    assert (report.threads, report.stages, report.spilled_bytes) == (256, 3, 0)
    assert report.shared_bytes == (32 + 35 + 4 * 8) * 1024
    assert 32 < report.registers < 255
    assert "wgmma.mma_async" in report.ptx
    assert "line 23: wgmma" in str(report)
    older = kernel.compile(*arguments, torch.empty(96, 128), gpu="sm_80")
    assert older.products == ((23, "mma.sync for 64x64x64"),)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"gpu": "sm_90 -G"}, ValueError, "a name such as 'sm_90'"),
        ({"gpu": "sm_99"}, RuntimeError, "does not know sm_99"),
        ({"gpu": "sm_90", "entry": "Other"}, ValueError, "no entry 'Other'"),
        ({"gpu": "sm_80", "cluster": 2}, RuntimeError, "a cluster needs sm_90 or newer, but"),
    ],
)
def test_bad_reports(options, error, words):
    with pytest.raises(error, match=words):
        ty.Kernel(SOURCE, "Standard").compile(torch.empty(4), **options)


def test_the_tutorials_attention_keeps_its_products_running_and_its_tiles_in_registers():
    x = torch.empty(2, 256, 128, dtype=torch.bfloat16)
    out = ty.pipelined_output(ty.partition(x, (128, 128)))
    kernel = ty.Kernel(EXAMPLES / "attention.hpp", "Attention")
    report = kernel.compile(*[tiles(x, 128, 128)] * 3, out, 0.1, gpu="sm_90")
    assert {text for _, text in report.products} == {"wgmma for 128x128x128"}
    assert (report.trips, report.spilled_bytes) == ((), 0)
    assert "serialized" not in report.log


def test_a_few_standard_names_work_on_both_devices(device):
    y, kernel = torch.zeros(5, device=device), ty.Kernel(SOURCE, "Standard")
    kernel(y, grid=1)
    assert y.tolist() == [-np.inf] * 3 + [0, 0]
    assert kernel.compile(y, gpu="sm_80").registers > 0


def test_a_grid_is_a_function_of_each_entrys_arguments_and_options_are_tuned(device):
    kernel, seen = ty.Kernel(SOURCE, ["Square", "::Square"]), []
    x = torch.arange(100.0, device=device)

    def grid(x, factor, y):
        seen.append(x.count(0))
        return x.count(0)

    cut = ty.partition(x, {"Square": 32, "::Square": 64})
    assert kernel(cut, 2.0, x, grid=grid, threads=[32, 64]) in ("Square", "::Square")
    assert seen == [4, 2]
    assert torch.equal(x.cpu(), 2 * torch.arange(100.0) ** 2)
    with pytest.raises(ValueError, match="values for stages is empty"):
        kernel(cut, 2.0, x, grid=grid, stages=[])


def test_paged_attention_gathers_in_its_pipeline(device):
    k, v = torch.randn(2, 6, 1, 16, 64, device=device).bfloat16()
    q, out = torch.randn(2, 1, 1, 4, 64, device=device)
    table, length = torch.tensor([[5, 0, 3]], device=device), torch.tensor([40], device=device)
    k[3, :, 8:] = v[3, :, 8:] = torch.nan
    caches = [ty.pipelined_gather(ty.partition(x, (32, 64))) for x in (k, v)]
    queries = tiles(q.bfloat16(), 64, 64, stages=1)
    kernel = ty.Kernel(EXAMPLES / "paged_attention.hpp", "PagedAttention")
    kernel(*caches, queries, table, length, out, 0.125, grid=(1, 1), checked=True)
    keys, values = (x[table[0]].flatten(0, 2)[:40].float() for x in (k, v))
    expected = (q.bfloat16().float() @ keys.T * 0.125).softmax(-1) @ values
    torch.testing.assert_close(out, expected, rtol=4e-3, atol=8e-3)


def test_the_package_has_its_headers():
    command = ["c++", "-std=c++20", "-M", "-I", ty.get_include(), "-x", "c++", "-"]
    used = subprocess.check_output(command, input="#include <tilery/tile.hpp>", text=True)
    assert f"{ty.get_include()}/xsimd/xsimd.hpp" in used


@ty.Kernel(SOURCE, "Slope").operator(
    "tilery_test::slope", grid=lambda g, *_: (g.shape[0] + 63) // 64
)
def slope(g: torch.Tensor, x: torch.Tensor, factor: float) -> torch.Tensor:
    return torch.empty_like(x)


@square_kernel.operator(
    "tilery_test::square",
    grid=lambda x, *_: x.count(0),
    arguments=lambda x, factor, y: (ty.partition(x, 64), factor, y),
    backward=lambda g, x, factor, y: slope(g, x, factor),
)
def square(x: torch.Tensor, factor: float = 1.0) -> torch.Tensor:
    return torch.empty_like(x)


def test_an_operator_allocates_and_has_a_gradient(device):
    x = torch.randn(70, device=device, requires_grad=True)
    torch.testing.assert_close(square(x), x * x)
    torch.testing.assert_close(torch.autograd.grad(square(x, 3.0).sum(), x)[0], 6 * x)
    torch.library.opcheck(square, (x, 3.0))


def test_an_operator_compiles_as_one_graph(device):
    loss = torch.compile(lambda x: square(x + 1, 3.0).sum(), backend="aot_eager", fullgraph=True)
    for size in (70, 200):
        x = torch.randn(size, device=device, requires_grad=True)
        loss(x).backward()
        torch.testing.assert_close(x.grad, 6 * (x + 1))


@pytest.mark.falls_back
@pytest.mark.parametrize(
    "wrap",
    [
        ty.fuse,
        lambda f: torch.compile(f, backend="tilery", fullgraph=True, options={"fallback": False}),
    ],
    ids=["fuse", "backend"],
)
def test_an_operator_runs_between_fused_kernels(wrap, device):
    x = torch.randn(70, device=device, requires_grad=True)
    y = wrap(lambda x: square(x + 1, 3.0) * 2)(x)
    torch.testing.assert_close(y, 6 * (x + 1) ** 2)
    torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], 12 * (x + 1))


def test_an_operator_cannot_write_its_inputs():
    swapped = square_kernel.operator(
        "tilery_test::swapped", grid=1, arguments=lambda x, y: (ty.partition(y, 64), 1.0, x)
    )

    @swapped
    def overwrite(x: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(x)

    with pytest.raises(RuntimeError, match="Argument 2 is no result of the operator"):
        overwrite(torch.ones(3))
