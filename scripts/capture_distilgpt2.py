"""Saves what distilgpt2's layer norms, softmaxes and MLP biases receive as it reads some English.

The tests run tilery on these, since real activations have outliers that random numbers lack.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

_MODEL = "distilbert/distilgpt2"
_TEXT = (
    "The ferry left the harbour an hour before dawn, carrying forty passengers, two tractors and "
    "the week's post for the islands. By the time the sun was up, the wind had turned to the "
    "north, and the captain decided to take the longer channel behind the reef. Nobody "
    "complained: most of them had made the crossing hundreds of times, and knew what the open "
    "water could do in March. A teacher marked essays in the saloon, while her neighbour "
    "explained why the price of wool had fallen by 12% since 2019."
)


def capture() -> dict[str, list[dict[str, torch.Tensor]]]:
    model = AutoModel.from_pretrained(_MODEL).eval()
    tokens = AutoTokenizer.from_pretrained(_MODEL)(_TEXT, return_tensors="pt")
    cases: dict[str, list[dict[str, torch.Tensor]]] = {
        "layer_norm": [],
        "softmax": [],
        "bias_relu": [],
    }

    def layer_norm(module: Any, inputs: Any, _: Any) -> None:
        case = {"x": inputs[0], "weight": module.weight, "bias": module.bias}
        cases["layer_norm"].append(case)

    def scores(_module: Any, _inputs: Any, projected: torch.Tensor) -> None:
        q, k, _ = projected[0].unflatten(-1, (3, model.config.n_head, -1)).permute(1, 2, 0, 3)
        x = q @ k.mT * q.shape[-1] ** -0.5
        hidden = torch.ones_like(x, dtype=torch.bool).triu(1)
        cases["softmax"].append({"x": x.masked_fill(hidden, -torch.inf)})

    def before_bias(module: Any, inputs: Any, _: Any) -> None:
        cases["bias_relu"].append({"x": inputs[0] @ module.weight, "bias": module.bias})

    for module in model.modules():
        if isinstance(module, torch.nn.LayerNorm):
            module.register_forward_hook(layer_norm)
    for block in model.h:
        block.attn.c_attn.register_forward_hook(scores)
    for block in model.h[::2]:
        block.mlp.c_fc.register_forward_hook(before_bias)
    with torch.no_grad():
        model(**tokens)
        # A saved view would bring all of its storage, which for weights can be the whole model.
        return {
            name: [{key: value.clone() for key, value in case.items()} for case in found]
            for name, found in cases.items()
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    path = parser.parse_args().output
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(capture(), path)
    print(f"wrote {path}: {path.stat().st_size / 1e6:.1f} MB")
