"""Tiny models with random weights match eager PyTorch in loss and gradients, on padded batches.

Dynamo takes some seconds for each, so by default only two go through the backend.
"""

import os

import pytest
import torch

import tilery as ty

transformers = pytest.importorskip("transformers")

pytestmark = [pytest.mark.falls_back, pytest.mark.filterwarnings("ignore")]

SIZES = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
TEXT = SIZES | {"vocab_size": 50, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = TEXT | {"num_key_value_heads": 1, "head_dim": 8, "use_cache": False}
SPEECH = {
    f"{side}coder_{name}": n
    for side in ("en", "de")
    for name, n in [("layers", 1), ("attention_heads", 2), ("ffn_dim", 32)]
}
STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}
MODELS = {
    "GPT2LMHeadModel": TEXT | {"use_cache": False},
    "LlamaForCausalLM": DECODER,
    "Qwen3ForCausalLM": DECODER,
    "GemmaForCausalLM": DECODER,
    "MixtralForCausalLM": DECODER | {"num_local_experts": 4},
    "MambaForCausalLM": TEXT | {"state_size": 4, "use_cache": False},
    "BertForMaskedLM": TEXT,
    "T5ForConditionalGeneration": {
        "vocab_size": 50,
        "d_model": 16,
        "d_kv": 8,
        "d_ff": 32,
        "num_layers": 1,
        "num_heads": 2,
        "decoder_start_token_id": 0,
        "use_cache": False,
    },
    "WhisperForConditionalGeneration": SPEECH
    | {
        "vocab_size": 50,
        "d_model": 16,
        "num_mel_bins": 8,
        "max_source_positions": 6,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
        "decoder_start_token_id": 1,
        "use_cache": False,
    },
    "ViTForImageClassification": SIZES | {"image_size": 16, "patch_size": 8},
    "ResNetForImageClassification": STAGES | {"embedding_size": 8},
    "ConvNextForImageClassification": STAGES | {"num_stages": 2},
}
IS_FULL = os.environ.get("TILERY_TEST_FULL") == "1"


def make(name, device):
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**MODELS[name])).eval()
    tokens, mask = torch.randint(3, 50, (3, 7)), torch.arange(7) < torch.tensor([[7], [4], [2]])
    if "Image" in name:
        given = {"pixel_values": torch.randn(3, 3, 16, 16), "labels": torch.tensor([0, 1, 1])}
    elif "Whisper" in name:
        given = {"input_features": torch.randn(3, 8, 12), "labels": tokens.where(mask, -100)}
    else:
        given = {
            "input_ids": tokens * mask,
            "attention_mask": mask.long(),
            "labels": tokens.where(mask, -100),
        }
    # Batch norm is to update its statistics, but dropout need not draw what eager does.
    return model.train("ResNet" in name).to(device), {
        name: x.to(device) for name, x in given.items()
    }


def whole(model):
    return torch.compile(model, backend="tilery", options={"fallback": False})


def check(name, compile, device):
    model, given = make(name, device)

    def step(call):
        loss = call(**given).loss
        return loss, torch.autograd.grad(
            loss, [p for p in model.parameters() if p.requires_grad], materialize_grads=True
        )

    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        compiled, expected = compile(model), step(model)
        first = step(compiled)
        torch.testing.assert_close(first, expected, atol=1e-4, rtol=1e-3)
        torch.testing.assert_close(step(compiled), first, atol=0, rtol=0)


@pytest.mark.parametrize(
    "name", MODELS if IS_FULL else ["LlamaForCausalLM", "ResNetForImageClassification"]
)
def test_through_the_backend(name, device):
    torch.compiler.reset()
    check(name, whole, device)


@pytest.mark.parametrize("name", MODELS if IS_FULL else ["BertForMaskedLM"])
def test_it_learns_with_dropout(name, device):
    torch.compiler.reset()
    torch.manual_seed(0)
    model, given = make(name, device)
    compiled, optimizer = whole(model.train()), torch.optim.Adam(model.parameters(), 0.02)
    losses = []
    for _ in range(30):
        optimizer.zero_grad()
        losses.append(compiled(**given).loss)
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] / 2


def test_a_pretrained_resnet_ranks_the_classes_as_eager_does():
    timm = pytest.importorskip("timm")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    noise = torch.randn(2, 3, 14, 14, generator=torch.Generator().manual_seed(0))
    images = torch.nn.functional.interpolate(noise, 224, mode="bicubic")
    with torch.no_grad():
        got, expected = whole(model)(images), model(images)
    torch.testing.assert_close(got, expected, atol=1e-4, rtol=1e-4)
    assert torch.equal(got.topk(5).indices, expected.topk(5).indices)


@pytest.mark.parametrize("name", MODELS)
def test_through_fuse(name, device):
    check(name, ty.fuse, device)


def test_a_vision_transformer_is_one_graph(device, monkeypatch):
    model, given = make("ViTForImageClassification", device)
    monkeypatch.setattr(ty._trace.trace.Trace, "fall_back", lambda *x: pytest.fail(str(x[1::3])))
    launches, launch = [], ty._trace.trace.launch
    monkeypatch.setattr(
        ty._trace.trace, "launch", lambda *x, **y: launches.append(0) or launch(*x, **y)
    )
    with torch.no_grad():
        got, expected = (call(given["pixel_values"]).logits for call in (ty.fuse(model), model))
    torch.testing.assert_close(got, expected, atol=1e-3, rtol=1e-3)
    assert len(launches) == 1
