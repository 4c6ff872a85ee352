"""What a ty.Kernel computes when the real compilers have optimised it for the device."""

import threading

import torch

import tilery as ty

SOURCE = """
struct Differences {
  TILERY_KERNEL void operator()(auto block, auto in, auto out, float scale) const {
    const auto x = block.load(in, ty::shape<1>, 0);
    const auto y = x * scale;
    const auto mapped = ty::map([=](float value) { return value * scale; }, x);
    const auto less = [](float a, float b) { return a - b; };
    block.store(out, y - ty::max(y), 0);
    block.store(out, ty::map(less, mapped, ty::max(mapped)), 1);
    block.store(out, y - block.load(in, ty::shape<1>, 1), 2);
    block.store(out, ty::fma(x, scale, -y), 3);
  }
};
struct LayerNorm {
  TILERY_KERNEL void operator()(auto block, auto x, auto weight, auto bias) const {
    constexpr auto shape = ty::shape<1, 1 << 18>;
    auto row = block.load(x, shape, block.id(0), 0);
    auto centred = row - ty::sum(row, ty::axis<1>) / x.extent(1);
    auto variance = ty::sum(centred * centred, ty::axis<1>) / x.extent(1);
    auto w = block.load(weight, ty::shape<1 << 18>, 0);
    auto b = block.load(bias, ty::shape<1 << 18>, 0);
    block.store(x, centred * ty::rsqrt(variance + 1e-5F) * w + b, block.id(0), 0);
  }
};
"""


def test_a_product_has_one_value_for_all_its_readers(device):
    x, scale = torch.tensor([-1e38]), torch.tensor([0.7])
    rounding_error = (x.double() * scale.double() - (x * scale).double()).item()
    assert rounding_error != 0
    out = torch.ones(4, device=device)
    ty.Kernel(SOURCE, "Differences")(torch.cat([x, x * scale]).to(device), out, 0.7, grid=1)
    assert out.tolist() == [0, 0, 0, rounding_error]


def test_the_largest_cpu_tiles_fit_any_threads_stack():
    x, weight, bias = torch.randn(3, 1 << 18), torch.randn(1 << 18), torch.randn(1 << 18)
    expected = torch.nn.functional.layer_norm(x, [1 << 18], weight, bias)
    kernel = ty.Kernel(SOURCE, "LayerNorm")
    usual = threading.stack_size(256 << 10)
    try:
        thread = threading.Thread(target=lambda: kernel(x, weight, bias, grid=3))
        thread.start()
    finally:
        threading.stack_size(usual)
    thread.join()
    torch.testing.assert_close(x, expected, rtol=1e-4, atol=1e-4)
