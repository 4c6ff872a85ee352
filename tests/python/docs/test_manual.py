"""Every page's Python runs, as do its `python -m tilery` commands, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import torch

import tilery as ty
from tilery.__main__ import main

from ..fusion.support import assert_near

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("python")
def test_python_runs(page):
    # What a page may use without defining it.
    names = {"ty": ty, "torch": torch, "weight": torch.ones(8)}
    names |= {"x": torch.ones(2, 8), "residual": torch.ones(2, 8)}
    exec(compile("".join(blocks(page, "python")), page.name, "exec"), names)


def test_the_pytorch_example_prints_what_it_says_and_trains(capsys):
    """Its weights stay in the mapped file, where they are misaligned."""
    (example,) = blocks(ROOT / "docs/pytorch.md", "python")
    names = {}
    exec(example, names)
    assert capsys.readouterr().out == example.rpartition("# ")[2]
    models = names["model"], names["AutoModelForCausalLM"].from_pretrained("distilbert/distilgpt2")
    tokens = torch.tensor([[464, 26450, 1364, 262, 38421, 281, 1711, 878, 17577, 13]])
    ours, theirs = (model(tokens, labels=tokens) for model in models)
    assert_near(ours.logits, theirs.logits, "logits")
    assert_near(ours.loss, theirs.loss, "loss")
    (ours.loss + theirs.loss).backward()
    for (name, got), plain in zip(
        models[0].named_parameters(), models[1].parameters(), strict=True
    ):
        error = (got.grad - plain.grad).norm() / plain.grad.norm()
        assert error < 1e-3, name


def test_commands_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "".join(block for page in PAGES for block in blocks(page, "sh"))
    commands = re.findall(r"^python -m tilery ([^>#\n]*)", text, re.MULTILINE)
    assert commands
    for command in commands:
        assert main(shlex.split(command)) == 0, command


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken
