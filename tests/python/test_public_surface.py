"""Every public name, parameter, flag and setting, as public_surface.txt pins them.

A line of that file is a promise to users: add lines to it, but change or remove none.
`python tests/python/test_public_surface.py` prints what there is now.
"""

import dataclasses
import inspect
import pickle
import re
from pathlib import Path

import pytest
import torch

import tilery as ty
import tilery.nn
from tilery import __main__ as command_line
from tilery._manifest import manifest

ROOT = Path(__file__).parents[2]
MODULES = [ty, ty.layout, tilery.nn]


def public_names(owner):
    return {name for name in dir(owner) if not name.startswith("_")}


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in found]))


def members(label, kind):
    """Each label with its object, which is None for a field. PyTorch answers for its own."""
    fields = (
        {field.name for field in dataclasses.fields(kind)}
        if dataclasses.is_dataclass(kind)
        else set()
    )
    inherited = public_names(kind.__base__) if issubclass(kind, torch.nn.Module) else set()
    methods = {"__call__", "__getitem__"} & vars(kind).keys()
    for name in sorted((public_names(kind) | fields | methods) - inherited):
        if name in methods or not name.startswith("_"):
            yield f"{label}.{name}", None if name in fields else getattr(kind, name)


def everything():
    for module in MODULES:
        for name in sorted(public_names(module)):
            value, label = getattr(module, name), f"{module.__name__}.{name}"
            yield label, value
            if isinstance(value, type):
                yield from members(label, value)
    yield from members("tilery.Plan.kernels[]", type(ty.plan(ty.exp, ty.Spec([1])).kernels[0]))
    yield from members("tilery.partition()", type(ty.partition(None, 1)))
    yield from ((f"tilery.fuse().{name}", None) for name in public_names(ty.fuse(abs)))


def flags():
    parser = command_line._parser()
    for name, command in parser._subparsers._group_actions[0].choices.items():
        words = [
            word for each in command._actions for word in each.option_strings or [each.metavar]
        ]
        yield f"python -m tilery {name}"
        yield from (
            f"python -m tilery {name} {word}" for word in words if word not in ("-h", "--help")
        )


def settings():
    sources = [*ROOT.glob("src/**/*.[ch]pp"), *ROOT.glob("python/**/*.[cp][py]*")]
    texts = (path.read_text() for path in sources if path.suffix != ".pyc")
    return sorted({name for text in texts for name in re.findall(r'"(TILERY_\w+)"', text)})


def surface():
    names = [
        label + (parameters(value) if callable(value) else "") for label, value in everything()
    ]
    keys = [f"python -m tilery ops --json gives {key}" for key in manifest()[0]]
    return [*names, *flags(), *keys, *settings()]


def test_the_surface_is_as_promised():
    assert surface() == (Path(__file__).parent / "public_surface.txt").read_text().splitlines()


def test_all_lists_each_modules_names():
    for module in MODULES:
        assert set(module.__all__) == public_names(module) - {"nn"}


def test_everything_has_a_docstring():
    found = [(label, value) for label, value in everything() if value is not None]
    assert not [label for label, value in found if not value.__doc__ and "__" not in label]


def test_everything_is_in_the_manual():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    code = " ".join(re.findall(r"```.*?```|`[^`]*`", manual, re.DOTALL))
    wanted = {label.rpartition(".")[2] for label, _ in everything() if "__" not in label}
    wanted |= {flag.split()[-1] for flag in flags()} - {"EXPR"}
    assert (wanted | set(settings())) - set(re.findall(r"(?:--)?\w+", code)) == set()


def test_a_flag_cannot_be_abbreviated():
    with pytest.raises(SystemExit):
        command_line.main(["ops", "--j"])


def test_pickles_name_only_public_modules():
    layout = ty.layout.composition(ty.layout.Swizzle(1, 0, 1), ty.layout.Layout(4))
    values = [ty.exp, ty.Spec([2]), layout, ty.layout.Spread([8])]
    assert pickle.loads(pickle.dumps(values)) == values
    written = pickle.dumps([*values, ty.nn.LayerNorm(2)], protocol=0).decode("latin-1")
    assert set(re.findall(r"c(tilery.*)", written)) == {module.__name__ for module in MODULES}


if __name__ == "__main__":
    print(*surface(), sep="\n")
