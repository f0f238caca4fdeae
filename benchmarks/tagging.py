"""What the character head adds to a forward pass, in batches and for one sentence: `tagging.py DATA`."""

import sys

from turns import report, take_turns

import kattn_core as kattn
from kattn_core.tasks.names.predict import tag

model = kattn.load_model("starter")
sentences = [model.tokenize(sentence) for sentence in kattn.read_corpus(sys.argv[1]).select(sample=640)]
tag(model, sentences[:8])
for what, size, rounds in (("In batches", 32, 20), ("One sentence at a time", 1, 200)):
    sides = {
        name: lambda turn, own=own, size=size: tag(own, sentences[turn * size : (turn + 1) * size])
        for name, own in (("characters", model), ("tokens", model.by_tokens))
    }
    seconds = take_turns(sides, rounds)
    report(f"{what}, tags by character / by token", seconds["characters"] / seconds["tokens"])
