"""The whole models that the benchmark times, with random weights and their default attention."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
import transformers

Inputs = dict[str, Any]

_KEYS = 512
"""Those that a step of decoding attends to."""


@dataclasses.dataclass(frozen=True)
class Workload:
    kind: str
    """The class of transformers' that is timed."""
    config: dict[str, Any]
    inputs: Callable[[Any], Inputs]
    """From the model's configuration."""
    trains: bool
    dtype: torch.dtype
    """Of the weights. A training step on a GPU runs under bfloat16 autocast."""
    device: str
    memory_format: torch.memory_format = torch.contiguous_format

    def make(self) -> tuple[Any, Inputs]:
        torch.manual_seed(0)
        kind = getattr(transformers, self.kind)
        with torch.device(self.device):
            # The largest model would not fit a GPU in float32 beside its own copy.
            torch.set_default_dtype(self.dtype)
            model = kind(kind.config_class(**self.config))
            inputs = self.inputs(model.config)
            torch.set_default_dtype(torch.float32)
        # Left unnamed, a loss logs a warning, and that would break the compiled graph.
        model.loss_type = model.loss_type or "ForCausalLM"
        if "pixel_values" in inputs:
            inputs["pixel_values"] = inputs["pixel_values"].to(
                self.dtype, memory_format=self.memory_format
            )
        if not self.trains:
            inputs.pop("labels", None)
        return model.to(self.dtype).to(memory_format=self.memory_format).train(self.trains), inputs


def _text(batch: int, length: int, shortest: int | None = None) -> Callable[[Any], Inputs]:
    def inputs(config: Any) -> Inputs:
        tokens = torch.randint(config.vocab_size, (batch, length))
        if shortest is None:
            return {"input_ids": tokens, "labels": tokens}
        mask = torch.arange(length) < torch.randint(shortest, length + 1, (batch, 1))
        return {"input_ids": tokens, "attention_mask": mask, "labels": tokens.where(mask, -100)}

    return inputs


def _next_token(batch: int) -> Callable[[Any], Inputs]:
    def inputs(config: Any) -> Inputs:
        cache = transformers.StaticCache(config, _KEYS)
        shape = (batch, config.num_key_value_heads, _KEYS - 1, config.head_dim)
        for layer in cache.layers:
            layer.update(torch.randn(shape), torch.randn(shape))
        tokens = torch.randint(config.vocab_size, (batch, 1))
        return {"input_ids": tokens, "past_key_values": cache, "use_cache": True}

    return inputs


def rewind(inputs: Inputs) -> None:
    """Makes the next step of decoding write the cache's last place again."""
    for layer in getattr(inputs.get("past_key_values"), "layers", ()):
        layer.cumulative_length.fill_(_KEYS - 1)


def _images(batch: int) -> Callable[[Any], Inputs]:
    return lambda config: {
        "pixel_values": torch.randn(batch, 3, 224, 224),
        "labels": torch.randint(config.num_labels, (batch,)),
    }


def _llama(
    width: int,
    inner: int,
    layers: int,
    heads: int,
    key_heads: int,
    words: int,
    is_tied: bool = True,
) -> Any:
    sizes = {"hidden_size": width, "intermediate_size": inner, "num_hidden_layers": layers}
    sizes |= {"num_attention_heads": heads, "num_key_value_heads": key_heads, "vocab_size": words}
    return "LlamaForCausalLM", sizes | {"tie_word_embeddings": is_tied, "use_cache": False}


_NO_DROPOUT = {"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0, "use_cache": False}
_GPT2 = "GPT2LMHeadModel", _NO_DROPOUT
_DISTILGPT2 = "GPT2LMHeadModel", _NO_DROPOUT | {"n_layer": 6}
_LLAMA_1B = _llama(2048, 8192, 16, 32, 8, 128256)
_LLAMA_8B = _llama(4096, 14336, 32, 32, 8, 128256, is_tied=False)
_SMOLLM2 = _llama(576, 1536, 30, 9, 3, 49152)
_MINILM = "BertModel", {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
_VIT = "ViTForImageClassification", {"num_labels": 1000}
_RESNET50 = "ResNetForImageClassification", {"num_labels": 1000}
_SMALL = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
_RESNET18 = "ResNetForImageClassification", {"num_labels": 1000} | _SMALL
_F32, _BF16, _LAST = torch.float32, torch.bfloat16, torch.channels_last

WORKLOADS = {
    "training gpt2 8x1024": Workload(*_GPT2, _text(8, 1024), True, _F32, "cuda"),
    "training llama-1b 2x2048": Workload(*_LLAMA_1B, _text(2, 2048), True, _BF16, "cuda"),
    "training bert 32x512": Workload(
        "BertForMaskedLM", {}, _text(32, 512, 128), True, _F32, "cuda"
    ),
    "training vit-b 128": Workload(*_VIT, _images(128), True, _F32, "cuda"),
    "training resnet-50 128": Workload(*_RESNET50, _images(128), True, _F32, "cuda", _LAST),
    "inference bert 1x128": Workload("BertModel", {}, _text(1, 128), False, _BF16, "cuda"),
    "inference vit-b 1": Workload(*_VIT, _images(1), False, _BF16, "cuda"),
    "inference vit-b 64": Workload(*_VIT, _images(64), False, _BF16, "cuda"),
    "inference resnet-50 1": Workload(*_RESNET50, _images(1), False, _BF16, "cuda", _LAST),
}
for _name, _shape in (("1b", _LLAMA_1B), ("8b", _LLAMA_8B)):
    WORKLOADS |= {
        f"decoding llama-{_name} {batch}": Workload(
            *_shape, _next_token(batch), False, _BF16, "cuda"
        )
        for batch in (1, 16)
    }
for _name, _dtype in (("float32", _F32), ("bfloat16", _BF16)):
    WORKLOADS |= {
        f"cpu minilm 8x64 {_name}": Workload(*_MINILM, _text(8, 64), False, _dtype, "cpu"),
        f"cpu smollm2 1x128 {_name}": Workload(*_SMOLLM2, _text(1, 128), False, _dtype, "cpu"),
        f"cpu smollm2 1x1 {_name}": Workload(*_SMOLLM2, _text(1, 1), False, _dtype, "cpu"),
        f"cpu vit-b 1 {_name}": Workload(*_VIT, _images(1), False, _dtype, "cpu"),
        f"cpu resnet-18 1 {_name}": Workload(*_RESNET18, _images(1), False, _dtype, "cpu"),
        f"cpu training distilgpt2 2x128 {_name}": Workload(
            *_DISTILGPT2, _text(2, 128), True, _dtype, "cpu"
        ),
    }
