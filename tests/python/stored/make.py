"""Saves what a user of this release might store, in a folder that is named after the release."""

from pathlib import Path

import torch
import transformers

import tilery as ty


def modules():
    x, target = torch.randn(3, 8), torch.tensor([1, 2, 7])
    yield "LayerNorm", ty.nn.LayerNorm(8, eps=0.1), (x,)
    yield "RMSNorm", ty.nn.RMSNorm(8), (x,)
    yield "GELU", ty.nn.GELU("tanh"), (x,)
    yield "CrossEntropyLoss", ty.nn.CrossEntropyLoss(ignore_index=2), (x, target)


def models():
    sizes = {"vocab_size": 11, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    sizes |= {"max_position_embeddings": 8, "bos_token_id": 1, "eos_token_id": 2}
    yield transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, intermediate_size=8))
    yield transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, n_inner=8))


def randomize(module):
    for parameter in module.parameters():
        parameter.normal_(0, 0.5)
    return module.eval()


@torch.no_grad()
def main():
    torch.manual_seed(0)
    folder = Path(__file__).with_name(ty.__version__)
    folder.mkdir(exist_ok=True)
    saved = {name: (randomize(module), given) for name, module, given in modules()}
    cases = {name: (each, each.state_dict(), x, each(*x)) for name, (each, x) in saved.items()}
    torch.save(cases, folder / "modules.pt")

    tokens = torch.randint(11, (2, 5))
    for model in map(randomize, models()):
        report = ty.nn.patch(model)
        result = model(tokens, labels=tokens)
        case = (model, model.state_dict(), report, tokens, result.logits, result.loss)
        torch.save(case, folder / f"{model.config.model_type}.pt")

    program = torch.export.export(*saved["LayerNorm"])
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds the paths of this checkout.
    torch.export.save(program, folder / "exported.pt2")


if __name__ == "__main__":
    main()
