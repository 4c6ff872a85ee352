"""Everything that is made from the operator table agrees with it."""

import json
import runpy
from pathlib import Path

import tilery as ty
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


def test_the_stub_and_the_reference_page_are_current():
    texts = runpy.run_path(str(ROOT / "scripts/describe_operators.py"))["texts"]()
    assert len(texts) == 2
    for path, text in texts.items():
        assert path.read_text() == text, "run scripts/describe_operators.py"
