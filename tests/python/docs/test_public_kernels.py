"""The headers in include/tilery/kernels use only the names that the manual gives."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
HEADERS = sorted((ROOT / "include/tilery/kernels").glob("*.hpp"))
PAGES = ["language.md", "layouts.md", "maths.md", "cpp.md"]
INCLUDES = re.compile(r"<tilery/(tile|tile/divisor|layout|transform|kernels/\w+)\.hpp>")
KEYWORDS = """alignas auto bool const constexpr decltype do double else float for if int long
    noexcept operator reinterpret_cast requires return sizeof static_assert static_cast struct
    switch template this typename void while"""
# What the manual gives as a range, or only as a folder.
IMPLIED = "int16 int32 uint16 uint32 tilery kernels transform"


def code_of(text):
    return re.sub(r'//.*|/\*.*?\*/|"[^"\n]*"|^#.*', " ", text, flags=re.MULTILINE)


def manual_names():
    text = "".join((ROOT / "docs" / page).read_text() for page in PAGES)
    spans = re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL)
    # The manual names a few members that end in an underscore, but only for a debugger.
    return set(re.findall(r"\b\w*[^\W_]\b", " ".join(spans))) | set(IMPLIED.split())


def declared_names(code):
    """Each follows a type, or stands in a structured binding."""
    after_type = re.findall(
        r"\b(?!return\b|else\b|template\b)[\w:]+[>&*.]* (?=(\w+))|[>&*.] (?=(\w+))", code
    )
    bound = re.findall(r"auto&? \[([^]]*)\]", code)
    return {name for pair in after_type for name in pair} | set(re.findall(r"\w+", " ".join(bound)))


def private_names(text, siblings=()):
    code, manual = code_of(text), manual_names()
    own = set().union(*(declared_names(code_of(each)) for each in (text, *siblings)))
    qualified = re.findall(r"\b(?:ty|tilery)::(?!kernels\b)(\w+)", code)
    members = re.findall(r"(?:[\w)\]]\.|->|::)(?:template )?([A-Za-z_]\w*)", code)
    applied = re.findall(r"\b([A-Za-z_]\w*)[(<{]", code)
    return sorted(
        {name for name in qualified if name not in manual}
        | set(members + applied) - manual - own - set(KEYWORDS.split())
        | set(re.findall(r"\b(?:detail|asm|__\w+|TILERY_DETAIL\w+)\b", code))
        | {name for name in re.findall(r"#include (\S+)", text) if not INCLUDES.fullmatch(name)}
    )


@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.name)
def test_a_header_uses_only_the_manual(header):
    assert private_names(header.read_text(), [each.read_text() for each in HEADERS]) == []


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("tile.values_[0] = 1;", "values_"),
        ("auto y = resident(x);", "resident"),
        ("return ty::detail::least(a, b);", "detail"),
        ("gpu::await_batches<1>();", "await_batches"),
        ("using S = typename X::Storage_;", "Storage_"),
        ("if (is_staged<X>) return;", "is_staged"),
        ("#include <tilery/tile/cuda/ring.hpp>", "<tilery/tile/cuda/ring.hpp>"),
    ],
)
def test_a_private_name_is_found(line, name):
    assert name in private_names(line)
