"""What users stored with an earlier release opens with this one. See README.md."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import tilery as ty
from tilery._core import runtime

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/modules.pt"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def test_modules(release):
    cases = torch.load(release / "modules.pt", weights_only=False)
    assert list(cases) == ["LayerNorm", "RMSNorm", "GELU", "CrossEntropyLoss"]
    for name, (module, _, given, result) in cases.items():
        assert type(module) is getattr(ty.nn, name)
        torch.testing.assert_close(module(*given), result)
    for name, options in [("LayerNorm", {"eps": 0.1}), ("RMSNorm", {})]:
        _, state, given, result = cases[name]
        fresh = getattr(ty.nn, name)(8, **options)
        fresh.load_state_dict(state)
        torch.testing.assert_close(fresh(*given), result)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_patched_models(release, family):
    transformers = pytest.importorskip("transformers")
    model, state, report, tokens, *results = torch.load(
        release / f"{family}.pt", weights_only=False
    )
    assert ty.nn.patch(model).changed == {}
    fresh = transformers.AutoModelForCausalLM.from_config(model.config).eval()
    assert ty.nn.patch(fresh) == report
    fresh.load_state_dict(state)
    for each in (model, fresh):
        got = each(tokens, labels=tokens)
        torch.testing.assert_close([got.logits, got.loss], results)
        got.loss.backward()
    gradients = ([x.grad for x in each.parameters()] for each in (model, fresh))
    torch.testing.assert_close(*gradients)


def test_an_exported_program_says_that_it_is_tied_to_its_release(release):
    assert ty.nn
    words = f"made with tilery {release.name}, and this is {ty.__version__}"
    with pytest.raises(RuntimeError, match=words):
        torch.export.load(release / "exported.pt2").module()(torch.ones(3, 8))


def test_tuning_results_are_kept_and_used(release, device, tmp_path):
    heading, *lines = (release / "tuning.tsv").read_text().splitlines()
    # The results for this kind of device are relabelled as having come from this very one.
    own = (
        runtime.device_summary(0)[0]
        if device == "cuda"
        else f"{runtime.cpu_summary()[0]} x{os.cpu_count()}"
    )
    rows = [line.split("\t") for line in lines]
    ours = [row for row in rows if row[0].startswith("NVIDIA") == (device == "cuda")]
    for row in ours:
        row[0] = own
    text = "".join(line + "\n" for line in [heading, *map("\t".join, rows)])
    (tmp_path / "tuning.tsv").write_text(text)

    settings = {"TILERY_CACHE_DIR": str(tmp_path), "TILERY_CPU_ISA": "baseline"}
    command = [sys.executable, release.parent / "tuned.py", device]
    winners = json.loads(subprocess.check_output(command, env=os.environ | settings))
    assert len(ours) >= 4
    for _, name, _, winner in ours:
        assert winner in winners[name]
    # Had any call been timed again, it would have added a line.
    assert (tmp_path / "tuning.tsv").read_text() == text
