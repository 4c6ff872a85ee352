"""Everything that is made from the operator table agrees with it."""

import json
from pathlib import Path

import tilery as ty
from tilery import _manifest
from tilery.__main__ import main

ROOT = Path(__file__).parents[3]


def test_the_command_prints_every_operator(capsys):
    assert main(["ops", "--json"]) == 0
    entries = {entry["name"]: entry for entry in json.loads(capsys.readouterr().out)}
    assert set(entries) <= set(ty.__all__)
    assert entries["clamp"]["signature"] == "clamp(x, min=None, max=None)"
    assert entries["softmax"]["bytes"] == "bytes(x) + bytes(out)"
    assert main(["ops"]) == 0
    listing = capsys.readouterr().out
    assert all(entry["signature"] in listing for entry in entries.values())


def test_the_stub_is_current():
    stub = (ROOT / "python/tilery/_operators.pyi").read_text()
    assert stub == _manifest.stub(), "make it again with: python -m tilery ops --stub"


def test_the_reference_page_is_current():
    page = (ROOT / "docs/operators.md").read_text()
    assert page.endswith(_manifest.markdown()), "end it with: python -m tilery ops --markdown"
