"""Masks, windows, caps, sinks, dropout, packed and paged keys, and the gradients of them all."""

import math
import re

import pytest
import torch

import tilery as ty

from .attention_cases import CASES, exact_and_slack, operands, share_of_error, written_out
from .products import randn, widened
from .support import check_everywhere, mismatch, to_device
from .test_matrix_opinfo import attention
from .test_opinfo import opinfo


def check_forward(device, given, options, kept=1, **more):
    expected, slack = exact_and_slack(given, options, kept)
    check_everywhere(device, expected, ty.attention, *given, slack=slack, **options, **more)
    share, lse = (
        share_of_error(*given[:2], **options),
        written_out(*widened(given), **widened(options))[1],
    )
    given, options = to_device((given, options), device)
    actual = ty.attention(*given, return_lse=True, **options, **more)[1]
    assert not mismatch(actual, lse.to(actual.dtype), share)


def check_gradients(device, given, options, kept=1, is_peaked=False, **more):
    """Each errs by the forward pass's share of its largest element, for each of its roundings."""
    named = dict(zip("qkv", given, strict=True)) | options
    names = [name for name, x in named.items() if torch.is_tensor(x) and x.is_floating_point()]
    cotangents = (
        randn(*given[0].shape[:3], given[2].shape[3], dtype=given[0].dtype),
        randn(*given[0].shape[:3]),
    )

    def gradients(function, arguments):
        leaves = {name: arguments[name].detach().requires_grad_() for name in names}
        results = function(**arguments | leaves)[:2]
        return torch.autograd.grad(
            results,
            list(leaves.values()),
            [g.to(x) for g, x in zip(cotangents, results, strict=True)],
        )

    expected = gradients(lambda **x: written_out(kept=kept, **x), widened(named))
    actual = gradients(
        lambda **x: ty.attention(return_lse=True, **x, **more), to_device(named, device)
    )
    share = 3 * share_of_error(*given[:2], **options)
    # Where one key takes all the weight, the gradients of q and k are the difference of two nearly
    # equal terms, and one of those comes from the rounded result.
    q, k, v = (x.abs().max() for x in widened(given))
    cancelled = torch.finfo(given[0].dtype).eps / 2 * v * max(q, k)
    for name, got, exact in zip(names, actual, expected, strict=True):
        slack = share * exact.abs().max() + (cancelled if is_peaked and name in "qk" else 0)
        assert not mismatch(got, exact.to(got.dtype), slack), name


@pytest.mark.parametrize("case", CASES)
def test_values(device, case):
    check_forward(device, *CASES[case]())


@pytest.mark.parametrize("case", CASES)
def test_gradients(device, case):
    check_gradients(device, *CASES[case]())


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float64], ids=str)
def test_the_gradients_of_pytorchs_samples(device, dtype):
    for sample in opinfo("attention").sample_inputs("cpu", dtype):
        given, options, _ = attention(sample.input, *sample.args, **sample.kwargs)
        if all(x.numel() for x in given):
            check_gradients(device, given, options, is_peaked=True)


def kept_by(seed, batch, heads, queries, keys):
    """With equal scores, and values that each name a key, the result shows what was dropped. Heads
    so wide are written out in primitives.
    """
    q, k = torch.zeros(batch, heads, queries, 1), torch.zeros(batch, heads, keys, 1)
    v = torch.eye(keys, 512).expand(batch, heads, -1, -1)
    return (ty.attention(q, k, v, dropout=0.25, seed=seed)[..., :keys] > 0).double() / 0.75


@pytest.mark.parametrize("case", ["plain", "float32", "padding", "packed across"])
def test_dropout(device, case):
    given, options = CASES[case]()
    kept = kept_by(5, *given[0].shape[:3], given[1].shape[2])
    check_forward(device, given, options, kept, dropout=0.25, seed=5)
    check_gradients(device, given, options, kept, dropout=0.25, seed=torch.tensor(5, device=device))


def test_dropout_is_even_and_follows_torchs_seed(device):
    kept = kept_by(1, 2, 2, 256, 256) * 0.75 - 0.75
    assert abs(kept.mean()) < 0.004
    for axis, distance in [(0, 1), (1, 1), (2, 1), (2, 8), (3, 1), (3, 8)]:
        assert abs((kept * kept.roll(distance, axis)).mean()) < 0.003
    given = to_device(operands(), device)

    def drawn(seed):
        torch.manual_seed(seed)
        return ty.attention(*given, dropout=0.5)

    assert (drawn(0).equal(drawn(0)), drawn(0).equal(drawn(1))) == (True, False)
    assert not ty.attention(*given, dropout=1.0).any()


def paged(queries, slots, lengths, dtype=torch.bfloat16):
    """The operands with their keys in order, and with them dealt into pages among NaN."""
    pages = -(-max(lengths) // slots)
    q, k, v = operands(queries, pages * slots, 128, (8, 2), dtype=dtype, batch=len(lengths))
    table = torch.randperm(len(lengths) * pages).view(-1, pages)
    caches = []
    for x in (k, v):
        for entry, length in enumerate(lengths):
            x[entry, :, length:] = torch.nan
        caches.append(x.new_empty(table.numel(), 2, slots, 128))
        caches[-1][table] = x.unflatten(2, (pages, slots)).transpose(1, 2)
    unused = torch.arange(pages) * slots >= torch.tensor(lengths)[:, None]
    return (q, k, v), (q, *caches), table.masked_fill(unused, -1)


@pytest.mark.parametrize(
    ("queries", "slots", "dtype"),
    [
        (1, 16, torch.bfloat16),
        (3, 24, torch.bfloat16),
        (140, 256, torch.float16),
        (1, 17, torch.float32),
    ],
    ids=str,
)
def test_paged_keys(device, queries, slots, dtype):
    lengths = [1100, 0, 333, 1]
    dense, given, table = paged(queries, slots, lengths, dtype)
    options = {"causal": True, "key_lengths": torch.tensor(lengths)}
    expected, slack = exact_and_slack(dense, options)
    check_everywhere(
        device, expected, ty.attention, *given, slack=slack, page_table=table, **options
    )


def test_bad_pages_and_offsets_are_reported(device):
    _, (q, k, v), table = to_device(paged(1, 16, [40]), device)
    for name, given, options in [
        ("page_table", (q, k, v), {"page_table": table + 1}),
        ("query_offsets", (k[:1],) * 3, {"query_offsets": torch.tensor([0, 17], device=device)}),
        ("lengths", (k[:1],) * 3, {"query_offsets": torch.tensor([0, 9, 4], device=device)}),
    ]:
        with pytest.raises(ValueError, match=f"attention.*{name}"):  # noqa: PT012
            ty.attention(*given, **options)
            ty.synchronize(k)


def test_a_query_that_sees_nothing_has_no_gradient(device):
    q, k = (torch.zeros(1, 1, 2, 1, device=device, requires_grad=True) for _ in range(2))
    v = torch.tensor([2.0, 6], device=device).view(1, 1, 2, 1).requires_grad_()
    result = ty.attention(q, k, v, mask=torch.tensor([[True, True], [False, False]], device=device))
    result.sum().backward()
    assert [x.flatten().tolist() for x in (result, v.grad, q.grad, k.grad)] == [
        [4, 0],
        [0.5, 0.5],
        [0, 0],
        [0, 0],
    ]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_masking_by_the_least_value(device, dtype):
    mask = torch.zeros(2, 200, dtype=dtype, device=device)
    mask[0, :130] = mask[1] = torch.finfo(dtype).min
    q, k = (torch.ones(1, 1, n, 1, dtype=dtype, device=device) for n in (2, 200))
    v = torch.arange(200, dtype=dtype, device=device).view_as(k).requires_grad_()
    result = ty.attention(q, k, v, mask=mask)
    assert not mismatch(result.detach().flatten(), torch.tensor([164.5, 99.5], dtype=dtype))
    result[0, 0, 1].backward()
    assert not mismatch(v.grad, torch.full(v.shape, 1 / 200, dtype=dtype))


def test_the_backward_pass_repeats_bit_for_bit(device):
    length = 2048 if device == "cuda" else 600
    given = [x.to(device).requires_grad_() for x in operands(length, length, heads=(8, 2), batch=1)]
    result = ty.attention(*given, causal=True)
    cotangent = torch.randn_like(result)
    first, *others = (
        torch.autograd.grad(result, given, cotangent, retain_graph=True) for _ in range(20)
    )
    assert all(all(map(torch.equal, first, each)) for each in others)


@pytest.mark.parametrize(
    ("options", "kind", "text"),
    [
        (
            {"mask": torch.ones(3, 4, dtype=torch.bool)},
            ValueError,
            "(2, 1, 3, 5), got q float32 (2, 1, 3, 8) and mask bool (3, 4)",
        ),
        ({"mask": torch.ones(5, dtype=torch.int32)}, TypeError, "mask must be bool or a float"),
        ({"window": 0}, ValueError, "window must be 1 or more, got 0"),
        ({"softcap": math.inf}, ValueError, "softcap must be positive and finite"),
        ({"dropout": 1.5}, ValueError, "dropout must lie in [0, 1]"),
        ({"sinks": torch.ones(2)}, ValueError, "and sinks float32 (2,)"),
        ({"query_offsets": torch.arange(2)}, ValueError, "end to end in a batch of 1"),
        ({"key_offsets": torch.arange(2)}, TypeError, "key_offsets needs query_offsets"),
        ({"page_table": torch.arange(2)}, ValueError, "page_table must be (batch, pages)"),
    ],
)
def test_mistakes(options, kind, text):
    with pytest.raises(kind, match=re.escape(text)):
        ty.attention(*operands(3, 5, 8, (1, 1), dtype=torch.float32), **options)
