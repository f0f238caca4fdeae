"""The cost of head importance, in plain passes over the same sentences: `ablation.py DATA [SENTENCES]`."""

import sys

from turns import bare_pass, plain_network, report, take_turns

import kattn_core as kattn
from kattn_core.base.messages import silent
from kattn_core.studies.ablation.run import Targets
from kattn_core.tasks.names.sweep import Change

model = kattn.load_model("starter")
corpus = kattn.read_corpus(sys.argv[1]).select(sample=int(sys.argv[2]) if sys.argv[2:] else 12)
network, targets = plain_network(model, "sdpa"), Targets(model, corpus, 10, {}, silent)
layers, heads = model.info.layers, model.info.heads


def plain(_: int) -> None:
    bare_pass(network, model, [sentence.text for sentence in corpus])


def exact(head: int) -> None:
    """One head of every layer. Each round pays for its own intact pass, which a real run pays once."""
    targets.effects([Change([(layer, head)]) for layer in range(layers)], range(len(corpus)), silent)


plain(0)
seconds = take_turns({"plain": plain, "exact": exact, "estimate": lambda _: targets.estimate(silent)}, rounds=heads)
one_pass = seconds["plain"] / heads
passes = (seconds["exact"] - (heads - 1) * one_pass) / one_pass
report(f"Exact importance / {layers * heads} plain passes", passes / (layers * heads))
report("Estimate / one plain pass", seconds["estimate"] / seconds["plain"])
