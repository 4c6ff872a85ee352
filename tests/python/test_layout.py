"""tilery.layout: the algebra, the text form, the pictures and the command."""

import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tilery import layout as tl
from tilery.__main__ import main
from tilery.layout import Layout, Spread, Swizzle

ROOT = Path(__file__).parents[2]


def cases(name):
    return [row.split("\t") for row in (ROOT / "tests/layout/data" / name).read_text().splitlines()]


def offsets(layout):
    return [layout(i) for i in range(tl.size(layout))]


def labels(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_reference_cases():
    for name, a, b, expected in cases("layout-cases.tsv"):
        others = [] if b == "-" else [Layout(b) if ":" in b else int(b)]
        result = getattr(tl, name)(Layout(a), *others)
        step = max(1, tl.size(Layout(a)) // 50)
        if name == "left_inverse":
            assert all(result(Layout(a)(i)) == i for i in range(0, tl.size(Layout(a)), step))
        else:
            assert result.shape == Layout(expected).shape
            assert tl.coalesce(result) == tl.coalesce(Layout(expected))
    for _, a, b in cases("layout-cases-undefined.tsv"):
        with pytest.raises(ValueError, match="composition: ") as error:
            tl.composition(Layout(a), Layout(b))
        assert f"({a}, {b})" in str(error.value)


def test_text_and_tuples():
    layout = Layout(" ( _6, (2) , ()) : (_8,(-2),())")
    assert str(layout) == "(6,(2),()):(8,(-2),())"
    assert (layout.shape, layout.stride) == ((6, (2,), ()), (8, (-2,), ()))
    assert Layout(layout.shape, layout.stride) == layout == pickle.loads(pickle.dumps(layout))
    assert Layout(((1, 2), 8, 2)) == Layout("((1,2),8,2):((0,1),2,16)")
    assert (tl.size(layout), tl.cosize(layout), tl.rank(layout), tl.depth(layout)) == (12, 41, 3, 2)


@pytest.mark.parametrize(
    ("text", "position", "words"),
    [
        ("", 0, "an extent"),
        ("(6,2)", 5, "':'"),
        ("(6,2:(8,2)", 4, "',' or"),
        ("(6,2):(8,2,1)", 10, "nesting"),
        ("(6,0):(1,6)", 3, "positive"),
        ("4:1 \ud800", 4, "the end"),
        ("4:99999999999999999999", 2, "64 bits"),
        ("4:9000000000000000000", 2, "64 bits"),
        ("(4294967296,4294967296):(0,0)", 12, "64 bits"),
        ("(" * 100_000, 16, "16 deep"),
        ("(" + "1," * 100, 127, "64 modes"),
    ],
    ids=range(11),
)
def test_malformed_text_names_the_position(text, position, words):
    with pytest.raises(ValueError, match=f"position {position},.*{words}"):
        Layout(text)


def test_calls_and_slices():
    layout = Layout("(3,(2,3)):(3,(12,1))")
    assert layout(16) == layout(1, 5) == layout((1, (1, 2))) == 17
    assert layout(None, (1, None)) == Layout("(3,3):(3,1)")
    assert tl.slice_and_offset((2, None), layout) == (Layout("((2,3)):((12,1))"), 6)
    for wrong in [(1, 2, 3), ((1, 1), 1), (-1,), (2**70,)]:
        with pytest.raises(ValueError, match="must"):
            layout(*wrong)


def test_tilers_products_and_swizzles():
    matrix, block, grid = Layout((8, 6)), Layout("(2,5):(5,1)"), Layout((3, 4))
    assert str(tl.logical_divide(matrix, (None, 2))) == "(8,(2,3)):(1,(8,16))"
    assert str(tl.tiled_divide(matrix, (4, Layout(2, 3)))) == "((4,2),2,3):((1,24),4,8)"
    assert str(tl.blocked_product(block, grid)) == "((2,3),(5,4)):((5,10),(1,30))"
    assert str(tl.raked_product(block, grid)) == "((3,2),(4,5)):((10,5),(30,1))"
    tile = tl.composition(Swizzle(3, 0, 3), Layout("(8,8):(8,1)"))
    assert offsets(tile(5, None)) == [40 + (5 ^ j) for j in range(8)]
    assert tl.zipped_divide(tile, (4, 4))((1, 2), (1, 0)) == tile(5, 2)
    with pytest.raises(ValueError, match="no more entries"):
        tl.zipped_divide(matrix, (2, 2, 2))
    with pytest.raises(ValueError, match="overlap"):
        Swizzle(3, 0, 2)
    with pytest.raises(TypeError, match="expected a Layout"):
        tl.composition(matrix, 2.5)


def test_pictures():
    layout = Layout("(2,3):(10,1)")
    assert layout.grid().splitlines()[-2:] == ["0 |  0  1  2", "1 | 10 11 12"]
    assert labels(layout._repr_svg_())[-4:] == ["1", "10", "11", "12"]
    assert labels(layout.svg('</text><b a="&">\0'))[0] == '</text><b a="&"> '
    assert Layout(2**40)._repr_svg_() is None
    with pytest.raises(ValueError, match="at most 65536 cells"):
        Layout(2**40).svg()


def test_spreads():
    # The accumulator of mma.m16n8k16, as the PTX manual gives it.
    fragment = Spread((16, 8), threads=32, accumulator=True)
    for lane in range(32):
        for value in range(4):
            row, column = lane // 4 + value // 2 * 8, lane % 4 * 2 + value % 2
            assert fragment.owner(row, column) == (0, lane, value)
    ragged = Spread((3, 200), threads=64, cluster=2)
    assert len({ragged.owner(i, j) for i in range(3) for j in range(200)}) == 600
    assert "T1.0" in labels(Spread((4, 64), threads=32)._repr_svg_())
    with pytest.raises(ValueError, match="multiple of 32"):
        Spread((4, 64), threads=0)


def test_command(tmp_path, capsys):
    path = tmp_path / "picture.svg"
    assert main(["layout", 'composition("(6,2):(8,2)", "(4,3):(3,1)")', "--svg", str(path)]) == 0
    assert capsys.readouterr().out.startswith("((2,2),3):((24,2),8)\n")
    kept = path.read_text()
    assert labels(kept)[0] == "((2,2),3):((24,2),8)"
    for wrong in ["(4,8):(1", "print(1)", "coalesce(4:1)", "coalesce(4)", 'size("4:1")']:
        assert main(["layout", wrong, "--svg", str(path)]) == 1
        assert capsys.readouterr().err.startswith("error: ")
    assert path.read_text() == kept


def test_the_manuals_pictures_are_current(tmp_path):
    manual = (ROOT / "docs/layouts.md").read_text()
    pictures = re.findall(r"^!\[(.*)\]\((.*)\)$", manual, re.MULTILINE)
    assert pictures
    for expression, name in pictures:
        assert main(["layout", expression, "--svg", str(tmp_path / "new.svg")]) == 0
        assert (tmp_path / "new.svg").read_text() == (ROOT / "docs" / name).read_text()
