"""Fine-tunes the pretrained SmolLM2-135M-Instruct with LoRA through tilery's torch.compile backend,
and checks that it learns and writes as it does in eager PyTorch.

Needs transformers, which downloads the model (270 MB) on the first run.
"""

import copy

import torch
from torch import nn
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LESSONS = {
    "What is a tile?": "A small block of an array that fits on the chip.",
    "Why fuse operators?": "So that no result goes to memory only to be read back.",
}


class LoRA(nn.Module):
    """A frozen linear layer, and a trained correction of low rank."""

    def __init__(self, frozen: nn.Linear, rank: int = 8) -> None:
        super().__init__()
        self.frozen = frozen
        self.down = nn.Linear(frozen.in_features, rank, bias=False)
        self.up = nn.Linear(rank, frozen.out_features, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.frozen(x) + self.up(self.down(x))


def chat(*turns):
    return [
        {"role": role, "content": text}
        for role, text in zip(("user", "assistant"), turns, strict=False)
    ]


def train(model, tokenizer, steps=8):
    chats = [chat(*lesson) for lesson in LESSONS.items()]
    batch = tokenizer.apply_chat_template(chats, padding=True, return_tensors="pt").to(model.device)
    labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=2e-3)
    losses = []
    for _ in range(steps):
        loss = model(**batch, labels=labels, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def write(model, tokenizer):
    prompt = tokenizer.apply_chat_template(
        chat(next(iter(LESSONS))), add_generation_prompt=True, return_tensors="pt"
    ).to(model.device)
    tokens = model.generate(**prompt, max_new_tokens=12, do_sample=False)
    return tokenizer.decode(tokens[0, prompt.input_ids.shape[1] :])


def main():
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    plain = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).requires_grad_(False)
    for layer in plain.model.layers:
        attention = layer.self_attn
        attention.q_proj, attention.v_proj = LoRA(attention.q_proj), LoRA(attention.v_proj)
    plain.to("cuda" if torch.cuda.is_available() else "cpu")
    fast = copy.deepcopy(plain)
    fast.compile(backend="tilery")  # This is the only change.

    losses = list(zip(train(plain, tokenizer), train(fast, tokenizer), strict=True))
    print("step  PyTorch   tilery")
    for step, (theirs, ours) in enumerate(losses, 1):
        print(f"{step:4} {theirs:8.4f} {ours:8.4f}")
    theirs, ours = write(plain, tokenizer), write(fast, tokenizer)
    print(f"PyTorch: {theirs!r}\ntilery:  {ours!r}")
    if theirs != ours or not all(abs(a - b) < 1e-2 for a, b in losses):
        raise SystemExit("the compiled model differs")
    print("the losses and the text agree")


if __name__ == "__main__":
    main()
