"""The Python examples run, and pass their own checks."""

import os
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


def test_fused_numpy(capsys):
    runpy.run_path(str(EXAMPLES / "fused_numpy.py"), run_name="__main__")
    assert capsys.readouterr().out.count(" 1 kernel: ") == 9


@pytest.mark.skipif(os.environ.get("TILERY_TEST_FULL") != "1", reason="downloads a model")
def test_patch_gpt2(capsys):
    runpy.run_path(str(EXAMPLES / "patch_gpt2.py"), run_name="__main__")
    assert "changed 1 causal-LM loss, 13 LayerNorm, 6 NewGELUActivation" in capsys.readouterr().out


@pytest.mark.falls_back
@pytest.mark.skipif(os.environ.get("TILERY_TEST_FULL") != "1", reason="downloads a model")
def test_lora(capsys):
    runpy.run_path(str(EXAMPLES / "lora.py"), run_name="__main__")
    assert "the losses and the text agree" in capsys.readouterr().out
