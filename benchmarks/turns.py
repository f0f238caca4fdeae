"""Timing several ways to do one thing. They take turns, so that a noisy machine weighs on each alike."""

import time
from collections.abc import Callable, Mapping

import torch
from transformers import AutoModelForTokenClassification

from kattn_core.ner.model import Model


def take_turns(sides: Mapping[str, Callable[[int], object]], rounds: int) -> dict[str, float]:
    """Each side's total seconds. A side is given the number of the round."""
    seconds = dict.fromkeys(sides, 0.0)
    for number in range(rounds):
        for name in list(sides)[:: -1 if number % 2 else 1]:
            start = time.perf_counter()
            sides[name](number)
            seconds[name] += time.perf_counter() - start
    print(", ".join(f"{name} {total:.1f} s" for name, total in seconds.items()), flush=True)
    return seconds


def report(what: str, figure: float, target: str) -> None:
    print(f"{what}: {figure:.2f} (target: {target})", flush=True)


def plain_network(model: Model, attention: str) -> torch.nn.Module:
    """The same weights in an unmodified transformers model."""
    config = type(model.network.config).from_dict(model.network.config.to_dict())
    network = AutoModelForTokenClassification.from_config(config, attn_implementation=attention)
    network.load_state_dict(model.network.state_dict(), assign=True)
    return network.eval().requires_grad_(False)


def bare_pass(network: torch.nn.Module, model: Model, texts: list[str], batch: int = 32) -> list[list[int]]:
    """Tokenise, sort by length, and run batches, keeping only each token's best label."""
    ids = model.tokenizer.source(texts)["input_ids"]
    order, best = sorted(range(len(ids)), key=lambda index: len(ids[index])), {}
    with torch.inference_mode():
        for start in range(0, len(order), batch):
            members = order[start : start + batch]
            inputs = model.tokenizer.source.pad({"input_ids": [ids[index] for index in members]}, return_tensors="pt")
            best.update(zip(members, network(**inputs.to(model.device)).logits.argmax(dim=-1).tolist(), strict=True))
    return [best[index][1 : len(ids[index]) - 1] for index in range(len(ids))]
