"""Patches the pretrained distilgpt2, and checks that it writes and learns as it did before.

Needs transformers, which downloads the model (350 MB) on the first run.
"""

import copy

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import tilery as ty

MODEL = "distilbert/distilgpt2"
PROMPT = "The lighthouse keeper opened the door and"
LESSONS = [
    "A tile is a small block of an array that fits on the chip, where it is cheap to read again.",
    "Fusing two operators saves writing the first one's result to memory and reading it back.",
    "A softmax subtracts the largest value in each row, so that no exponential can overflow.",
    "The backward pass recomputes what is cheap, and keeps only the statistics of each row.",
]


def write(model, tokenizer):
    prompt = tokenizer(PROMPT, return_tensors="pt").to(model.device)
    tokens = model.generate(
        **prompt, max_new_tokens=30, do_sample=False, pad_token_id=tokenizer.eos_token_id
    )
    return tokenizer.decode(tokens[0])


def train(model, tokenizer, steps=20):
    # The model stays in evaluation mode, so that no dropout makes the two runs differ.
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    losses = []
    for step in range(steps):
        tokens = tokenizer(LESSONS[step % len(LESSONS)], return_tensors="pt").input_ids
        loss = model(tokens.to(model.device), labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def main():
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    plain = AutoModelForCausalLM.from_pretrained(MODEL)
    plain.to("cuda" if torch.cuda.is_available() else "cpu").eval()
    patched = copy.deepcopy(plain)
    print(ty.nn.patch(patched))

    before, after = write(plain, tokenizer), write(patched, tokenizer)
    print(f"PyTorch: {before!r}\ntilery:  {after!r}")
    losses = list(zip(train(plain, tokenizer), train(patched, tokenizer), strict=True))
    print("step  PyTorch   tilery")
    for step, (theirs, ours) in enumerate(losses, 1):
        print(f"{step:4} {theirs:8.4f} {ours:8.4f}")
    if before != after or not all(abs(theirs - ours) < 1e-3 for theirs, ours in losses):
        raise SystemExit("the patched model differs")


if __name__ == "__main__":
    main()
