"""tilery.nn's modules beside torch's, and `patch` on small random models."""

import copy
import pickle

import pytest
import torch
from torch import nn

import tilery as ty

from .support import assert_near, check_gradients


@pytest.mark.parametrize(
    ("name", "arguments", "options"),
    [
        ("LayerNorm", [8], {}),
        ("LayerNorm", [(3, 8)], {"bias": False, "eps": 0.1}),
        ("LayerNorm", [(3, 8)], {"elementwise_affine": False}),
        ("RMSNorm", [8], {}),
        ("RMSNorm", [(3, 8)], {"eps": 0.1, "elementwise_affine": False}),
        ("GELU", [], {}),
        ("GELU", ["tanh"], {}),
    ],
)
def test_drop_in_modules(name, arguments, options, device):
    ours, theirs = (getattr(owner, name)(*arguments, **options) for owner in (ty.nn, nn))
    for parameter in theirs.parameters():
        nn.init.normal_(parameter)
    ours.load_state_dict(theirs.state_dict())
    check_gradients(ours.to(device), theirs.double(), torch.randn(4, 3, 8), device=device)
    for got, exact in zip(ours.parameters(), theirs.parameters(), strict=True):
        assert_near(got.grad, exact.grad, "parameter")
    if name != "GELU":
        with pytest.raises(ValueError, match="does not fit"):
            ours(torch.ones(4, 3, 9, device=device))


@pytest.mark.parametrize("shape", [(5,), (4, 5), (4, 5, 3)], ids=str)
def test_the_loss_has_its_classes_on_axis_one(shape, device):
    target = torch.randint(1, 5, shape[:1] + shape[2:] if len(shape) > 1 else ())
    for options in ({}, {"reduction": "none", "ignore_index": 2}):
        losses = (owner.CrossEntropyLoss(**options) for owner in (ty.nn, nn))
        check_gradients(*losses, torch.randn(shape), target, device=device)
    with pytest.raises(ValueError, match="label smoothing"):
        ty.nn.CrossEntropyLoss(label_smoothing=0.1)


def test_patch_keeps_what_it_finds_and_reports():
    class Shifted(nn.LayerNorm):
        pass

    model = nn.ModuleList(
        [nn.LayerNorm(4), nn.GELU(), Shifted(4), nn.CrossEntropyLoss(torch.ones(4))]
    )
    weight, seen = model[0].weight, []
    model[0].register_forward_hook(lambda *_: seen.append(True))
    report = ty.nn.patch(model)
    assert report.changed == {"0": "LayerNorm", "1": "GELU"}
    assert list(report.skipped) == ["2", "3"]
    assert "skipped 3: class weights" in str(report)
    assert type(model[0](torch.ones(4)).grad_fn).__name__ == "FusedBackward"
    assert (model[0].weight is weight, seen) == (True, [True])
    assert ty.nn.patch(model).changed == {}


def small_model(family, device):
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 97, "hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
    config = getattr(transformers, f"{family}Config")(**sizes, **heads)
    model = getattr(transformers, f"{family}ForCausalLM")(config)
    for name, parameter in model.named_parameters():
        if "norm" in name:
            nn.init.normal_(parameter, 1, 0.2)
    return model.to(device)


@pytest.mark.parametrize(("family", "changes", "skips"), [("Llama", 8, 0), ("Gemma", 5, 5)])
def test_patched_language_models_train_alike(family, changes, skips, device):
    plain = small_model(family, device)
    patched = copy.deepcopy(plain)
    report = ty.nn.patch(patched)
    assert (len(report.changed), len(report.skipped)) == (changes, skips), report
    patched = pickle.loads(pickle.dumps(patched))
    assert patched.state_dict().keys() == plain.state_dict().keys()
    tokens = torch.randint(97, (3, 11), device=device)
    labels = tokens.masked_fill(tokens < 20, -100)
    for options in ({}, {"num_items_in_batch": 50}):
        ours, theirs = (model(tokens, labels=labels, **options) for model in (patched, plain))
        assert_near(ours.logits, theirs.logits, "logits")
        assert_near(ours.loss, theirs.loss, "loss")
        (ours.loss + theirs.loss).backward()
    for (name, got), exact in zip(patched.named_parameters(), plain.parameters(), strict=True):
        assert_near(got.grad, exact.grad, name)


def test_the_loss_keeps_no_float32_logits():
    model = small_model("Llama", "cpu").bfloat16()
    ty.nn.patch(model)
    tokens, saved = torch.randint(97, (3, 11)), []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        loss = model(tokens, labels=tokens).loss
    assert loss.dtype == torch.float32
    assert [x.dtype for x in saved if x.numel() == 33 * 97] == [torch.bfloat16]


def test_a_patched_model_compiles_whole():
    model = small_model("Llama", "cpu")
    ty.nn.patch(model)
    tokens = torch.randint(97, (3, 11))
    compiled = torch.compile(model, fullgraph=True, backend="aot_eager")
    losses = [each(tokens, labels=tokens, use_cache=False).loss for each in (compiled, model)]
    assert_near(*losses, "loss")
    assert_near(*(torch.autograd.grad(loss, model.model.norm.weight)[0] for loss in losses), "dw")


def test_a_gated_mlp_calls_an_activation_that_is_replaced_or_watched():
    plain = small_model("Llama", "cpu").model.layers[0].mlp
    patched, x, seen = copy.deepcopy(plain), torch.randn(3, 32), []
    assert ty.nn.patch(patched).changed
    with nn.modules.module.register_module_forward_hook(lambda module, *_: seen.append(module)):
        patched(x)
    assert patched.act_fn in seen
    plain.act_fn.forward = patched.act_fn.forward = torch.tanh
    assert_near(patched(x), plain(x), "result")


@pytest.mark.filterwarnings("ignore:.*nested tensors")
def test_an_encoder_that_makes_nested_tensors():
    layer = nn.TransformerEncoderLayer(8, 2, 16, activation=nn.GELU(), batch_first=True)
    model, nested = nn.TransformerEncoder(layer, 1).eval(), []
    model.layers[0].register_forward_hook(lambda module, given, y: nested.append(y.is_nested))
    x, padding = torch.randn(2, 3, 8), torch.tensor([[0, 0, 1], [0, 0, 0]]).bool()
    with torch.no_grad():
        exact = model(x, src_key_padding_mask=padding)
        ty.nn.patch(model)
        assert_near(model(x, src_key_padding_mask=padding), exact, "result")
    assert nested == [True, True]
