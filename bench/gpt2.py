"""Times a training step of GPT-2, with random weights, as it is and patched with tilery.

The step is forward, backward and fused AdamW, under bfloat16 autocast.
"""

import argparse
import gc
import statistics
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel

_CONTENDERS = ["eager", "tilery", "compiled"]


def measure(contender: str, options: argparse.Namespace) -> tuple[float, float, float]:
    """Milliseconds a step, the peak of GPU memory in GiB, and the last loss."""
    device = options.device
    torch.manual_seed(0)
    config = GPT2Config(n_layer=options.layers, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
    with torch.device(device):
        model = GPT2LMHeadModel(config)
        tokens = torch.randint(config.vocab_size, (options.batch, options.length))
    # Left unnamed, the loss logs a warning, and that would break the compiled graph.
    model.loss_type = "ForCausalLM"
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    if contender == "tilery":
        # Only here, so that the peers can run where tilery is not built.
        import tilery as ty

        ty.nn.patch(model)
    forward = model
    if contender == "compiled":
        forward = torch.compile(model, dynamic=False, fullgraph=True)

    def step() -> tuple[float, float]:
        start = time.perf_counter()
        with torch.autocast(device, torch.bfloat16):
            loss = forward(tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        value = loss.item()
        return time.perf_counter() - start, value

    for _ in range(3):
        step()
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    times, losses = zip(*(step() for _ in range(options.steps)), strict=True)
    peak = torch.cuda.max_memory_allocated() / 2**30 if device == "cuda" else float("nan")
    return statistics.median(times) * 1e3, peak, losses[-1]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.gpt2", description=__doc__)
    parser.add_argument("--contenders", nargs="+", choices=_CONTENDERS, default=_CONTENDERS)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    for name, default in {"batch": 8, "length": 1024, "layers": 12, "steps": 10}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    print(f"{f'GPT-2 at {options.batch}x{options.length}':20}{'ms':>10}{'GiB':>10}{'loss':>10}")
    for contender in options.contenders:
        gc.collect()
        milliseconds, peak, loss = measure(contender, options)
        print(f"{contender:20}{milliseconds:10.1f}{peak:10.2f}{loss:10.4f}", flush=True)


if __name__ == "__main__":
    main()
