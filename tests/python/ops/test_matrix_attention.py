"""attention against float64, through every schedule."""

import re

import pytest
import torch

import tilery as ty

from .attention_cases import operands
from .products import attention_and_slack, check_attention, laid_out
from .support import FLOATS, check_everywhere, mismatch, name_of, to_device


@pytest.mark.parametrize("dtype", FLOATS, ids=name_of)
@pytest.mark.parametrize("causal", [False, True])
def test_each_dtype(device, dtype, causal):
    check_attention(device, *operands(150, 301, dtype=dtype), causal=causal)


@pytest.mark.parametrize(("queries", "keys"), [(256, 256), (301, 150), (129, 1), (130, 700)])
def test_causal_lengths(device, queries, keys):
    check_attention(device, *operands(queries, keys), causal=True)


@pytest.mark.parametrize("sizes", [1, 7, 40, 80, 128, 131, 256, (192, 128), (16, 200)], ids=str)
def test_head_sizes(device, sizes):
    size, value_size = sizes if isinstance(sizes, tuple) else (sizes, sizes)
    check_attention(device, *operands(140, 270, size, (2, 2), value_size, batch=1), causal=True)


@pytest.mark.parametrize("heads", [(8, 8), (8, 1), (6, 2)], ids=str)
@pytest.mark.parametrize("queries", [1, 3])
def test_decoding_with_grouped_heads(device, heads, queries):
    check_attention(device, *operands(queries, 2100, 128, heads), causal=True)


@pytest.mark.parametrize("layout", ["padded", "offset", "stepped", "transposed"])
def test_each_layout(device, layout):
    check_attention(device, *(laid_out(x, layout) for x in operands(136, 200)))


def test_the_result_follows_the_queries_in_memory(device):
    q, k, v = (x.transpose(1, 2).contiguous().transpose(1, 2) for x in operands(150, 301))
    for result in check_attention(device, q, k[:1].expand_as(k), v).values():
        assert result.stride() == q.stride()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=name_of)
@pytest.mark.parametrize(
    ("queries", "causal", "index"), [(1, False, torch.int32), (140, True, torch.int64)]
)
def test_what_lies_beyond_key_lengths_never_counts(device, dtype, queries, causal, index):
    lengths = torch.tensor([0, 1, 128, 131, 1100, 5000, -3], dtype=index)
    q, k, v = operands(queries, 1100, heads=(2, 1), dtype=dtype, batch=len(lengths))
    for entry, length in enumerate(lengths.clamp(min=0)):
        k[entry, :, length:] = v[entry, :, length:] = torch.nan
    check_attention(device, q, k, v, causal=causal, key_lengths=lengths)


def test_one_plan_serves_any_scale_and_lengths(device):
    q, k, v = operands(150, 301)
    lengths = torch.tensor([301, 7])
    given = to_device((q, k, v), device)
    plan = ty.plan(ty.attention, *given, scale=1.0, key_lengths=lengths.to(device))
    for scale in (0.3, 0.0, -0.2, 9.0):
        lengths = lengths.flip(0)
        expected, slack = attention_and_slack(q, k, v, scale=scale, key_lengths=lengths)
        actual = plan(*given, scale=scale, key_lengths=lengths.to(device))
        assert not mismatch(actual, expected, slack)


def test_the_last_query_lines_up_with_the_last_key(device):
    def check(queries, values, expected):
        v = torch.tensor(values).reshape(1, 1, -1, 1)
        expected = torch.tensor(expected).reshape(1, 1, -1, 1)
        q, k = torch.ones(1, 1, queries, 1), torch.ones_like(v)
        check_everywhere(device, expected, ty.attention, q, k, v, causal=True)

    check(1, [3.0, 6, 9], [6.0])
    check(5, [3.0, 6], [0, 0, 0, 3, 4.5])


def test_no_keys_give_zeros_and_no_size_the_mean(device):
    q, k, v = to_device(operands(3, 0), device)
    assert not ty.attention(q, k, v, out=torch.full_like(q, torch.nan)).any()
    q, k, v = operands(3, 5, 0, (1, 1), 4, torch.float32)
    check_everywhere(device, v.mean(2, keepdim=True).expand(2, 1, 3, 4), ty.attention, q, k, v)


def test_the_scores_are_never_stored(device):
    q = ty.Spec((1, 2, 16384, 64), "bfloat16", device)
    plan = ty.plan(ty.attention, q, q, q, causal=True)
    assert len(plan.kernels) == 1
    assert plan.workspace_bytes < 16384**2 // 4


def test_tuning_checks_its_candidates(device, capfd):
    q, k, v = operands(1, 2100, 128)
    options = {"causal": True, "key_lengths": torch.tensor([2000, 30], dtype=torch.int32)}
    expected, slack = attention_and_slack(q, k, v, **options)
    given, options = to_device(((q, k, v), options), device)
    plan = ty.plan(ty.attention, *given, tune=True, **options)
    assert not mismatch(plan(*given, **options), expected, slack)
    assert "wrong result" not in capfd.readouterr().err


@pytest.mark.parametrize(
    ("shapes", "text"),
    [
        ([(4, 8), (4, 8), (4, 8)], "got q float32 (4, 8) and k float32 (4, 8)"),
        ([(1, 2, 3, 8), (1, 2, 3, 4), (1, 2, 3, 4)], "(1, 2, 3, 8) and k float32 (1, 2, 3, 4)"),
        ([(1, 3, 3, 8), (1, 2, 3, 8), (1, 2, 3, 8)], "must be a multiple of those of k"),
        ([(1, 2, 3, 8), (1, 2, 3, 8), (1, 2, 4, 8)], "(1, 2, 3, 8) and v float32 (1, 2, 4, 8)"),
    ],
)
def test_mismatched_shapes_are_both_shown(shapes, text):
    with pytest.raises(ValueError, match=f"^attention: .*{re.escape(text)}"):
        ty.attention(*map(torch.ones, shapes))


def test_other_mistakes():
    x = torch.ones(2, 1, 1, 1)
    with pytest.raises(TypeError, match=r"got q float32 \(2, 1, 1, 1\) and v float16"):
        ty.attention(x, x, x.half())
    with pytest.raises(ValueError, match=r"key_lengths int64 \(3,\)"):
        ty.attention(x, x, x, key_lengths=torch.arange(3))
    with pytest.raises(TypeError, match="key_lengths must be an integer array"):
        ty.attention(x, x, x, key_lengths=torch.ones(2))
