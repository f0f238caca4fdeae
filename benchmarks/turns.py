"""Timing several ways to do one thing. They take turns, so that a noisy machine weighs on each alike."""

import time
from collections.abc import Callable, Iterator, Mapping

import torch
from transformers import AutoModelForTokenClassification

from kattn_core.model.model import Model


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


def alternate(model: Model, work: Callable[[], object], rival: Iterator[object]) -> tuple[float, float]:
    """The seconds of `work` and of `rival`, which takes one step before each batch that `work` gives the model."""
    aside = 0.0

    def step(*_: object) -> None:
        nonlocal aside
        start = time.perf_counter()
        next(rival, None)
        aside += time.perf_counter() - start

    start = time.perf_counter()
    with model.network.base_model.register_forward_pre_hook(step):
        work()
    working = time.perf_counter() - start - aside
    for _ in rival:
        pass
    seconds = working, time.perf_counter() - start - working
    print("{:.1f} s against {:.1f} s".format(*seconds), flush=True)
    return seconds


def report(what: str, figure: float) -> None:
    print(f"{what}: {figure:.2f}", flush=True)


def plain_network(model: Model, attention: str) -> torch.nn.Module:
    """The same weights in an unmodified transformers model."""
    config = type(model.network.config).from_dict(model.network.config.to_dict())
    network = AutoModelForTokenClassification.from_config(config, attn_implementation=attention)
    network.load_state_dict(model.network.state_dict(), assign=True)
    return network.eval().requires_grad_(False)


def bare_pass(network: torch.nn.Module, model: Model, texts: list[str]) -> list[list[int]]:
    """Each token's best label."""
    best = {index: labels for batch in bare_batches(network, model, texts) for index, labels in batch.items()}
    return [best[index] for index in range(len(texts))]


def bare_batches(network: torch.nn.Module, model: Model, texts: list[str]) -> Iterator[dict[int, list[int]]]:
    """Tokenise, sort by length, and run batches of 32."""
    ids = model.tokenizer.source(texts)["input_ids"]
    order = sorted(range(len(ids)), key=lambda index: len(ids[index]))
    for start in range(0, len(order), 32):
        members = order[start : start + 32]
        inputs = model.tokenizer.source.pad({"input_ids": [ids[index] for index in members]}, return_tensors="pt")
        with torch.inference_mode():
            best = network(**inputs.to(model.device)).logits.argmax(dim=-1).tolist()
        yield {index: row[1 : len(ids[index]) - 1] for index, row in zip(members, best, strict=True)}
