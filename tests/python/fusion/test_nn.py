"""tilery.nn's modules beside torch's, and `patch` on small random models."""

import copy
import functools
import pickle

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrize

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


@pytest.mark.falls_back
@pytest.mark.parametrize("kind", [ty.nn.LayerNorm, ty.nn.RMSNorm])
def test_a_wrong_shape_raises_torchs_error(kind):
    with pytest.raises(RuntimeError, match="normalized_shape"):
        kind(8)(torch.ones(4, 9))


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


def assert_unchanged_by_patch(model, *given):
    expected = model(*given)
    report = ty.nn.patch(model)
    assert_near(*(getattr(y, "logits", y) for y in (model(*given), expected)), "result")
    return report


@pytest.mark.parametrize(("family", "skips"), [("Llama", 5), ("Gemma", 5), ("Mistral", 0)])
def test_a_rebound_llama_is_no_reference(family, skips, monkeypatch):
    llama = pytest.importorskip("transformers.models.llama.modeling_llama")
    gemma = pytest.importorskip("transformers.models.gemma.modeling_gemma")
    # Liger puts one class, with an offset as its option, in the place of both.
    monkeypatch.setattr(llama, "LlamaRMSNorm", gemma.GemmaRMSNorm)
    report = assert_unchanged_by_patch(small_model(family, "cpu"), torch.randint(97, (3, 11)))
    assert len(report.skipped) == skips


def test_a_forward_that_was_replaced_in_its_class_is_kept(monkeypatch):
    activations = pytest.importorskip("transformers.activations")
    mlp = small_model("Llama", "cpu").model.layers[0].mlp
    model = nn.Sequential(nn.LayerNorm(32), activations.NewGELUActivation(), mlp)
    for kind in map(type, [model[0], model[1], mlp.act_fn]):
        monkeypatch.setattr(kind, "forward", functools.wraps(kind.forward)(lambda _, x: x.cos()))
    report = assert_unchanged_by_patch(model, torch.randn(3, 32))
    assert (report.changed, list(report.skipped)) == ({}, ["0", "1", "2"])


def test_a_rebound_loss_is_kept(monkeypatch):
    losses = pytest.importorskip("transformers.loss.loss_utils")
    other = functools.wraps(losses.ForCausalLMLoss)(lambda *_, **__: 7)
    monkeypatch.setattr(losses, "ForCausalLMLoss", other)
    monkeypatch.setitem(losses.LOSS_MAPPING, "ForCausalLM", other)
    assert "loss_function" not in ty.nn.patch(small_model("Llama", "cpu")).changed


@pytest.mark.parametrize("family", ["T5", "Whisper"])
def test_a_loss_that_the_model_never_calls_is_not_claimed(family):
    transformers = pytest.importorskip("transformers")
    with torch.device("meta"):
        config = getattr(transformers, f"{family}Config")()
        model = getattr(transformers, f"{family}ForConditionalGeneration")(config)
    assert "loss" not in str(ty.nn.patch(model))


def test_the_loss_of_a_subclass_that_calls_its_base_is_claimed():
    model = small_model("Llama", "cpu")

    class Logged(type(model)):
        def forward(self, *arguments, **options):
            return super().forward(*arguments, **options)

    assert "loss_function" in ty.nn.patch(Logged(model.config)).changed


@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.skipif(not hasattr(torch.jit, "script"), reason="this PyTorch has no TorchScript")
def test_a_scripted_child_is_skipped():
    pytest.importorskip("transformers")
    scripted = torch.jit.script(nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)))
    traced = torch.jit.trace(nn.Linear(4, 4), torch.ones(4))
    model = nn.Sequential(nn.LayerNorm(4), scripted, traced, nn.GELU())
    report = assert_unchanged_by_patch(model, torch.randn(3, 4))
    assert report == ty.nn.Report({"0": "LayerNorm", "3": "GELU"}, {"1.1": "it is scripted"})


def test_an_error_leaves_the_model_as_it_was():
    model = small_model("Llama", "cpu")
    del model.model.layers[1].mlp.act_fn
    before = [type(module) for module in model.modules()], model.loss_function
    with pytest.raises(AttributeError, match="act_fn"):
        ty.nn.patch(model)
    assert ([type(module) for module in model.modules()], model.loss_function) == before


@pytest.mark.parametrize("patched_first", [False, True])
def test_parametrized_norms(patched_first):
    model, x = (
        nn.Sequential(nn.LayerNorm(32), small_model("Llama", "cpu").model.norm),
        torch.randn(3, 32),
    )
    plain = copy.deepcopy(model)
    if patched_first:
        assert len(ty.nn.patch(model).changed) == 2
    for norm in (*model, *plain):
        parametrize.register_parametrization(norm, "weight", nn.Softplus())
    skipped = {} if patched_first else dict.fromkeys("01", "it is parametrized")
    assert ty.nn.patch(model).skipped == skipped
    assert_near(copy.deepcopy(model)(x), plain(x), "parametrized")
    for norm in model:
        parametrize.remove_parametrizations(norm, "weight")
    assert_near(model(x), plain(x), "plain again")


def test_a_patched_loss_takes_what_it_took_before():
    loss, logits = nn.CrossEntropyLoss(), torch.randn(4, 5)
    assert assert_unchanged_by_patch(loss, logits, torch.rand(4, 5)).changed
    loss.label_smoothing, target = 0.1, torch.arange(4)
    assert loss(logits, target) == nn.functional.cross_entropy(logits, target, label_smoothing=0.1)


def test_a_tensor_subclass_still_sees_torchs_functions():
    seen = set()

    class Watched(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, arguments=(), options=None):
            seen.add(function.__name__)
            return super().__torch_function__(function, types, arguments, options)

    layer = small_model("Llama", "cpu").model.layers[0]
    model = nn.Sequential(nn.LayerNorm(32), nn.RMSNorm(32), layer.input_layernorm, layer.mlp)
    assert len(ty.nn.patch(model).changed) == 4
    assert type(model(torch.randn(3, 32).as_subclass(Watched))) is Watched
    assert {"layer_norm", "rms_norm", "rsqrt", "silu"} <= seen
