"""How well shares find the source of a chat model's reply, on one thread: `replying.py questions DATA`, or `planted`.

With `questions`, DATA is JSON Lines with a `question` and a `passage`. Each method picks the sentence there that the
reply rests on, and that sentence is deleted. The rivals run on plain transformers, and are our own reading of AttnLRP
(Achtibat and others, 2024) and of ContextCite (Cohen-Wang and others, 2024). With `planted`, a made-up fact lies in one
of five documents.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import count, islice
from pathlib import Path

import numpy as np
import torch
import transformers as hf
from sklearn.linear_model import Lasso
from sklearn.preprocessing import StandardScaler
from torch.overrides import TorchFunctionMode

import kattn_core as kattn
from kattn_core.model.model import Model
from kattn_core.stats.bootstrap import over_sentences
from kattn_core.studies.explanation.sources import RESTS
from kattn_core.text.paragraphs import prose_sentences

REPLY_TOKENS = 20
ABLATIONS = 32  # the fewest that ContextCite's paper uses
FACTS = {
    "The ferry to {name} leaves from pier {number}.": "Which pier does the ferry to {name} leave from?",
    "The {name} museum was founded by {person}.": "Who founded the {name} museum?",
    "The gate of {name} castle is painted {colour}.": "What colour is the gate of {name} castle?",
    "The {name} company has its head office in {city}.": "Where does the {name} company have its head office?",
    "The library of {name} owns {number} maps.": "How many maps does the library of {name} own?",
    "The mayor of {name} keeps a {animal} as a pet.": "What pet does the mayor of {name} keep?",
    "The {name} festival is held every {month}.": "In which month is the {name} festival held?",
}
VALUES = {
    "number": [str(number) for number in range(11, 99)],
    "person": ["Clara Hoffman", "Peter Lang", "Mina Park", "Oscar Reed", "Helen Voss", "Daniel Ortega"],
    "colour": ["purple", "orange", "yellow", "pink", "silver", "green"],
    "city": ["Lisbon", "Denver", "Busan", "Nairobi", "Glasgow", "Toronto"],
    "animal": ["parrot", "turtle", "rabbit", "goat", "ferret", "lizard"],
    "month": ["February", "April", "August", "October", "November", "January"],
}
NAMES = ["Marlow", "Tessin", "Orvale", "Halden", "Brisca", "Kelmor", "Dunwick", "Sorel", "Pelham", "Ardley"]
FILLERS = [
    "Many visitors come each year.",
    "The local paper wrote about it last week.",
    "It is well known in the region.",
    "Little else has changed there.",
    "People still talk about it.",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("trial", choices=["questions", "planted"])
parser.add_argument("data", nargs="?", type=Path)
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="one of Llama's family")
parser.add_argument("--count", type=int, help="by default 100 questions, or 50 right answers")
parser.add_argument("--methods", default="kattn,AttnLRP,mean attention,ContextCite", help="also '2 steps'")
parser.add_argument("--whole", action="store_true", help="trace a planted fact's whole reply, and not its own words")
parser.add_argument("--keep", type=Path, help="a folder for what has been measured, from which a later run goes on")
given = parser.parse_args()
torch.set_num_threads(1)
source = hf.AutoTokenizer.from_pretrained(given.model)


@cache
def network() -> torch.nn.Module:
    return hf.AutoModelForCausalLM.from_pretrained(given.model, dtype=torch.float32).eval().requires_grad_(False)


@cache
def model() -> Model:
    loaded = kattn.load_model(given.model, device="cpu")
    kattn.explain(loaded, "It rains. 비가 온다. Does it?", reply=True, answer="Yes", cut=0)  # loads what is loaded once
    return loaded


def kept(key: str, work, *arguments):
    path = given.keep and given.keep / f"{given.trial} {key}.json"
    if path and path.exists():
        return json.loads(path.read_text(encoding="utf-8"))
    result = work(*arguments)
    if path:
        given.keep.mkdir(exist_ok=True)
        path.write_text(json.dumps(result), encoding="utf-8")
    return result


def framed(message: str) -> str:
    return source.apply_chat_template(
        [{"role": "user", "content": message}], tokenize=False, add_generation_prompt=True
    )


def reply_to(message: str) -> str:
    ids = torch.tensor([source.encode(framed(message), add_special_tokens=False)])
    written = network().generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=REPLY_TOKENS, do_sample=False)
    return source.decode(written[0, ids.size(1) :], skip_special_tokens=True)


class Case:
    """A question, and the model's reply with the whole passage before it."""

    def __init__(self, number: int, passage: str, question: str) -> None:
        self.passage, self.question, self.sentences = passage, question, list(prose_sentences(passage))
        self.message = f"{passage}\n\n{question}"
        self.reply = kept(f"{number} reply", reply_to, self.message)
        self.reply_ids = source.encode(self.reply, add_special_tokens=False)
        self.with_only = cache(self._with_only)  # two methods may ask for the same pass

    def ids(self, message: str) -> torch.Tensor:
        return torch.tensor([source.encode(framed(message), add_special_tokens=False) + self.reply_ids[:-1]])

    def log_probability(self, **inputs) -> torch.Tensor:
        logits = network()(**inputs, logits_to_keep=len(self.reply_ids), use_cache=False).logits[0]
        return logits.log_softmax(dim=-1)[range(len(logits)), self.reply_ids].sum()

    def _with_only(self, stays: tuple[bool, ...]) -> float:
        """The reply's log-probability, with the other sentences deleted."""
        left = [self.passage[slice(*span)] for span, stay in zip(self.sentences, stays, strict=True) if stay]
        passage = self.passage if all(stays) else " ".join(left)
        return float(self.log_probability(input_ids=self.ids(f"{passage}\n\n{self.question}")))

    def by_sentence(self, by_position: torch.Tensor) -> list[float]:
        prompt = framed(self.message)
        offsets = source(prompt, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
        ends = np.array([end for _, end in offsets]) - prompt.index(self.message)
        values = by_position[: len(ends)].numpy()
        return [float(values[(start < ends) & (ends <= end)].sum()) for start, end in self.sentences]


def by_deleting(case: Case) -> list[float]:
    places = range(len(case.sentences))
    whole = case.with_only(tuple(True for _ in places))
    return [whole - case.with_only(tuple(place != gone for place in places)) for gone in places]


def by_contextcite(case: Case) -> list[float]:
    """A lasso from random halves of the sentences to the reply's logit."""
    masks = np.random.default_rng(0).random((ABLATIONS, len(case.sentences))) < 0.5
    scores = np.array([case.with_only(tuple(mask)) for mask in masks.tolist()])
    logits = (scores - np.log1p(-np.exp(scores))) / len(case.reply_ids)
    scaler = StandardScaler().fit(masks)
    return (Lasso(alpha=0.01, random_state=0).fit(scaler.transform(masks), logits).coef_ / scaler.scale_).tolist()


class LrpRules(TorchFunctionMode):
    """AttnLRP as gradient times input. Activations and norms pass relevance on, and a product halves it."""

    def __torch_function__(self, function, _types, arguments=(), keywords=None):
        name, keywords = function.__name__, keywords or {}
        if name == "silu":
            return arguments[0] * arguments[0].detach().sigmoid()
        if name == "rsqrt":
            return function(arguments[0].detach())
        if name == "mul" and all(getattr(factor, "requires_grad", False) for factor in arguments):
            return divided(function(*arguments), 2)
        if name == "scaled_dot_product_attention":
            arguments = (*map(divided, arguments[:3], (4, 4, 2)), *arguments[3:])
        return function(*arguments, **keywords)


def divided(values: torch.Tensor, by: int) -> torch.Tensor:
    return values.detach().lerp(values, 1 / by)


def by_attnlrp(case: Case) -> list[float]:
    entering = network().get_input_embeddings()(case.ids(case.message)).requires_grad_()
    with LrpRules():
        score = case.log_probability(inputs_embeds=entering)
    [gradient] = torch.autograd.grad(score, entering)
    return case.by_sentence((gradient * entering).sum(dim=-1)[0].detach())


def by_attention(case: Case) -> list[float]:
    network().set_attn_implementation("eager")
    layers = network().base_model(case.ids(case.message), output_attentions=True, use_cache=False).attentions
    network().set_attn_implementation("sdpa")
    return case.by_sentence(sum(layer[0, :, -len(case.reply_ids) :].mean(dim=(0, 1)) for layer in layers))


def by_kattn(case: Case, **settings) -> list[float]:
    result = kattn.explain(model(), case.message, reply=True, answer=case.reply, cut=0, **settings)
    shares = {(sentence["start"], sentence["end"]): sentence["share"] for sentence in result["sentences"]}
    return [shares[span] for span in case.sentences]


METHODS = {
    "each sentence in turn": by_deleting,
    "kattn": by_kattn,
    "2 steps": lambda case: by_kattn(case, steps=2),
    "AttnLRP": by_attnlrp,
    "mean attention": by_attention,
    "ContextCite": by_contextcite,
}


def timed(work, *arguments) -> tuple:
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def measured(methods: list[str], case: Case) -> dict:
    """Each one's scores and passes. Deletions are counted, and the rest is timed against the intact prompt's pass."""
    network(), model()
    _, bare = timed(case.with_only, tuple(True for _ in case.sentences))
    counted, results = {"each sentence in turn": len(case.sentences) + 1, "ContextCite": ABLATIONS}, {}
    for method in methods:
        scores, seconds = timed(METHODS[method], case)
        results[method] = {"scores": scores, "passes": counted.get(method, seconds / bare)}
    return results


def ratio(values: list[float], totals: list[float]) -> str:
    part = over_sentences(range(len(values)), len(values), values, totals).at()
    return f"{part.value:.1%}" + ("" if part.low is None else f" [{part.low:.1%}, {part.high:.1%}]")


def questions() -> None:
    rows = map(json.loads, given.data.read_text(encoding="utf-8").splitlines())
    usable = (row for row in rows if len(list(prose_sentences(row["passage"]))) > 1)
    falls, costs = defaultdict(list), defaultdict(list)
    for number, row in enumerate(islice(usable, given.count or 100)):
        case = Case(number, row["passage"], row["question"])
        methods = ["each sentence in turn", *filter(None, given.methods.split(","))]
        results = kept(f"{number} {given.methods}", measured, methods, case)
        deleted = results[methods[0]]["scores"]
        falls["chance"].append(np.mean(deleted))
        for method, result in results.items():
            falls[method].append(deleted[np.argmax(result["scores"])])
            costs[method].append(result["passes"])
    best = falls["each sentence in turn"]
    print(f"{len(best)} questions. The fall in log-probability without the top sentence, and its part of the best:")
    for method, values in falls.items():
        cost = "{:.1f} passes (95% of them: {:.1f})".format(*np.quantile(costs[method] or [0], [0.5, 0.95]))
        lead = f"; kattn minus this: {ratio(np.subtract(falls['kattn'], values), best)}" if "kattn" in falls else ""
        print(f"  {method}: {np.mean(values):.1f}, {ratio(values, best)}, in {cost}{lead}")


def planted_prompts() -> Iterator[tuple[int, list[str], int, str, str]]:
    """Each with its number, its documents, the one that holds the fact, the question and the fact's value."""
    for number in count():
        draw = random.Random(number)
        facts, names, fillers = draw.sample(list(FACTS), 5), draw.sample(NAMES, 5), draw.sample(FILLERS, 5)
        values, place = {kind: draw.choice(options) for kind, options in VALUES.items()}, draw.randrange(5)
        [value] = [value for kind, value in values.items() if f"{{{kind}}}" in facts[place]]
        if sum(value in fact.format(name="", **values) for fact in facts) == 1:
            pairs = zip(facts, names, fillers, strict=True)
            documents = [
                " ".join(draw.sample([fact.format(name=name, **values), rest], 2)) for fact, name, rest in pairs
            ]
            yield number, documents, place, FACTS[facts[place]].format(name=names[place]), value


def document_shares(documents: list[str], question: str, reply: str, about: str | None) -> list[float]:
    """Each document's share, or its best sentence's if that is more, as the plain words judge it."""
    result = kattn.explain(model(), "\n\n".join([*documents, question]), reply=True, answer=reply, about=about, cut=0)
    parts = [*result["paragraphs"], *result["sentences"]]
    spans = [range(paragraph["start"], paragraph["end"]) for paragraph in result["paragraphs"][:-1]]
    return [max(part["share"] for part in parts if part["start"] in span) for span in spans]


def planted() -> None:
    outcomes, tried, right = defaultdict(list), 0, 0
    for number, documents, place, question, value in planted_prompts():
        reply, tried = kept(f"{number} reply", reply_to, "\n\n".join([*documents, question])), tried + 1
        if value not in reply:
            continue
        about, others = None if given.whole else value, documents[:place] + documents[place + 1 :]
        shares = kept(f"{number} {about} with", document_shares, documents, question, reply, about)
        without = kept(f"{number} {about} without", document_shares, others, question, reply, about)
        outcomes["traced to its document"].append(shares[place] == max(shares) >= RESTS)
        outcomes["without that, rests on no document"].append(max(without) < RESTS)
        if (right := right + 1) == (given.count or 50):
            break
    print(f"{right} right answers in {tried} prompts")
    for outcome, cases in outcomes.items():
        print(f"  {outcome}: {sum(cases)} of {len(cases)}")


print(given.model)
{"questions": questions, "planted": planted}[given.trial]()
