"""`python -m tilery layout EXPR [--svg FILE]`. The expression is parsed, and never executed."""

import argparse
import ast
from pathlib import Path
from typing import Any

from tilery import layout
from tilery.layout._picture import MAX_CELLS, Picture


def _evaluate(node: ast.expr, source: str) -> Any:
    match node:
        case ast.Constant(value=str(text)):
            return layout.Layout(text)
        case ast.Constant(value=int() | None):
            return node.value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
            return -number
        case ast.Name(id="_"):
            return None
        case ast.Tuple(elts=entries):
            return tuple(_evaluate(entry, source) for entry in entries)
        case ast.Call(func=ast.Name(id="Layout"), args=[ast.Constant(value=str(text))]):
            return layout.Layout(text)
        case ast.Call(func=ast.Name(id=name)) if name in layout.__all__:
            arguments = [_evaluate(argument, source) for argument in node.args]
            options = {str(word.arg): _evaluate(word.value, source) for word in node.keywords}
            return getattr(layout, name)(*arguments, **options)
    raise ValueError(
        f"at position {node.col_offset}, expected a layout, a tuple or a function of "
        f"tilery.layout, not {ast.get_source_segment(source, node)}"
    )


def evaluate(expression: str) -> Any:
    """A bare layout, or calls of tilery.layout's functions with layouts in quotes."""
    expression = expression.strip()
    if not expression[:1].isalpha():
        return layout.Layout(expression)
    try:
        return _evaluate(ast.parse(expression, mode="eval").body, expression)
    except SyntaxError as error:
        position = (error.offset or 1) - 1
        raise ValueError(
            f"at position {position}, {error.msg}; inside a call, put each layout in quotes"
        ) from None
    except (TypeError, AttributeError, RecursionError) as error:
        raise ValueError(str(error)) from None


def _run(arguments: argparse.Namespace) -> None:
    value = evaluate(arguments.expression)
    if arguments.svg is not None:
        if not isinstance(value, Picture):
            raise ValueError(f"only a layout or a spread has a picture, not {value}")
        arguments.svg.write_text(value.svg(), encoding="utf-8")
    drawable = isinstance(value, Picture) and value._cell_count() <= MAX_CELLS
    print(value.grid() if drawable else value)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "expression",
        metavar="EXPR",
        help="""(4,8):(8,1), logical_divide("24:1", "4:2") or Spread((4,64), threads=32)""",
    )
    parser.add_argument("--svg", metavar="FILE", type=Path, help="also write a coloured picture")
    parser.set_defaults(run=_run)
