"""What only a ty.Kernel's launch on a GPU decides: early starts, and the shared memory it gets."""

import itertools

import pytest
import torch

import tilery as ty

SOURCE = """
// One block takes a long time, so the next kernel starts well before it ends.
struct Layer {
  static constexpr bool starts_early = true;

  TILERY_KERNEL void operator()(auto block, auto w, auto x, auto rows, auto bias, auto y) const {
    auto total = block.load(bias, w.shape(), 0, 0, ty::outside(0));
    block.wait_for_previous_kernel(w);
    for (int i = 0; i < w.count(0); ++i) total += block.load(w, i, 0, ty::outside(0));
    total += block.load(w, block.read(rows, 0, 0) % 2, 0, ty::outside(0));
    block.store(y, total + block.load(x, 0, 0), 0, 0);
  }
};
struct Sums {
  TILERY_KERNEL void operator()(auto block, auto a, auto b, auto c) const {
    const auto left = ty::cast<ty::int8>(block.load(a, ty::shape<64, 64>, 0, 0, ty::outside(0)));
    auto total = block.template accumulator<int>(ty::shape<64, 16>);
    for (int k = 0; k < b.count(0); ++k)
      total = ty::mma(left, ty::transpose(block.load(b, k, 0)), total);
    block.store(c, total, 0, 0);
  }
};
"""


def tiles(array, *tile):
    return ty.pipelined(ty.partition(array, tile))


def test_a_kernel_that_starts_early_sees_all_that_the_previous_one_wrote(device):
    layer = ty.Kernel(SOURCE, "Layer")
    w = torch.randint(0, 9, (8 * 2000, 8), dtype=torch.int32)
    bias = torch.ones(8, 8, dtype=torch.int32)
    parts, want = w.view(-1, 8, 8), bias
    for _ in range(20):
        want = bias + parts.sum(0) + parts[want[0, 0] % 2] + want
    w, bias = w.to(device), bias.to(device)
    states = torch.zeros(21, 8, 8, dtype=torch.int32, device=device)
    states[0] = bias
    for x, y in itertools.pairwise(states):
        layer(tiles(w, 8, 8), tiles(x, 8, 8), x, bias, y, grid=1)
    assert torch.equal(states[-1].cpu(), want.int())


def sums_arguments(device):
    a = torch.randint(-128, 128, (64, 64), dtype=torch.int32, device=device)
    b = torch.randint(-128, 128, (160, 64), dtype=torch.int8, device=device)
    return a, b, torch.empty(64, 16, dtype=torch.int32, device=device)


def test_a_kernel_that_stages_no_store_gets_no_buffer_for_it():
    a, b, c = sums_arguments("cpu")
    report = ty.Kernel(SOURCE, "Sums").compile(a, tiles(b, 16, 64), c, gpu="sm_90")
    assert [text for _, text in report.products] == ["wgmma for 64x16x64"]
    assert report.shared_bytes < 16 * 1024


@pytest.mark.gpu
def test_and_runs_without_one():
    a, b, c = sums_arguments("cuda")
    ty.Kernel(SOURCE, "Sums")(a, tiles(b, 16, 64), c, grid=1)
    assert torch.equal(c.cpu().long(), a.cpu().long() @ b.cpu().view(10, 16, 64).sum(0).T)
