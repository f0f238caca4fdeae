"""What ten rules are worth, what a model learns from them, and what a long name list costs.

python benchmarks/mending.py rules LABELLED     a simulated reviewer, over 20 splits
python benchmarks/mending.py training LABELLED  the starter, trained on the ruled labels of the first split
python benchmarks/mending.py names TEXTS NAMES  tagging TEXTS with and without 100,000 names, led by those of NAMES
"""

import random
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pandas as pd

import kattn_core as kattn
from kattn_core.corpora.rule_tables import as_rows
from kattn_core.text.mending import NO_NAME, Rule, Rules, mended, rules_like

SPLITS, CORRECTIONS, NAMES = 20, 10, 100_000


def halves(corpus: kattn.Corpus, seed: int) -> tuple[kattn.Corpus, kattn.Corpus]:
    sentences = random.Random(seed).sample(corpus.sentences, len(corpus))
    middle = len(corpus) // 2
    return replace(corpus, sentences=tuple(sentences[:middle])), replace(corpus, sentences=tuple(sentences[middle:]))


def shown_groups(model, half: kattn.Corpus, has_labels: bool):
    if has_labels:
        return kattn.evaluate(model, half, errors=True, empty_rows="keep").result.error_groups
    return kattn.review(model, half.with_spans([None] * len(half))).result.shapes


def reviewer(groups, half: kattn.Corpus) -> list[Rule]:
    """Goes down the groups, corrects each one's first example that is still wrong, and accepts the first offer."""
    gold, rules = {sentence.text: sentence.spans for sentence in half}, []
    for group in groups:
        for place in group.examples:
            now = mended([name.span for name in place.entities], Rules(rules).matches(place.text))
            wanted, shown = ([span for span in side if span.overlaps(place.span)] for side in (gold[place.text], now))
            if wanted != shown and len(rules) < CORRECTIONS:
                correction = min(set(wanted) - set(shown) or {replace(span, type=NO_NAME) for span in shown})
                rules.insert(0, rules_like(place.text, correction)[0])
                break
    return rules


def saved(rules: list[Rule], folder: Path) -> Path:
    pd.DataFrame(as_rows(rules)).to_csv(folder / "rules.csv", index=False)
    return folder / "rules.csv"


def ten_rules(model, folder: Path, data: str) -> None:
    corpus = kattn.read_corpus(data)
    for has_labels, name in ((True, "a test's groups"), (False, "a review's groups, without labels")):
        before, after, counts = [], [], []
        for seed in range(SPLITS):
            seen, other = halves(corpus, seed)
            rules = reviewer(shown_groups(model, seen, has_labels), seen)
            result = kattn.evaluate(model, other, rules=saved(rules, folder), empty_rows="keep").result
            before.append(result.without_rules.figures["micro_f1"].value)
            after.append(result.micro_f1)
            counts.append(len(rules))
            print(seed, f"{before[-1]:.3f} {after[-1]:.3f}", *(rule.described() for rule in rules), file=sys.stderr)
        spread = f"{min(after):.3f} to {max(after):.3f}"
        print(f"{name}: {fmean(counts):.1f} rules, micro F1 {fmean(before):.3f} to {fmean(after):.3f} ({spread})")


def training(model, folder: Path, data: str) -> None:
    seen, other = halves(kattn.read_corpus(data), 0)
    rules = saved(reviewer(shown_groups(model, seen, has_labels=True), seen), folder)
    kattn.tag(model, seen, folder / "tagged.jsonl", rules=rules)
    corpora = {"ruled": kattn.read_corpus(folder / "tagged.jsonl"), "other": other}
    recipe = kattn.Recipe(base="starter", data="ruled", eval_data="other", empty_rows="keep")
    trained = kattn.load_model(kattn.train(recipe, folder / "model", read=corpora.get)["path"])
    for name, tagger in (("the starter", model), ("trained on the ruled labels", trained)):
        result = kattn.evaluate(tagger, other, rules=rules, empty_rows="keep").result
        alone = result.without_rules.figures["micro_f1"]
        print(f"{name}: {alone.value:.3f} [{alone.low:.3f}, {alone.high:.3f}], with the rules {result.micro_f1:.3f}")


def name_list(model, folder: Path, texts: str, labelled: str) -> None:
    """Real names match in most sentences, which is the slow case. Made-up ones fill the list."""
    names = {name["text"]: name["type"] for sentence in kattn.read_corpus(labelled) for name in sentence.entities()}
    real, syllables, draw = (
        len(names),
        [letter for name in names for letter in name if letter.isalpha()],
        random.Random(0),
    )
    while len(names) < NAMES:
        names.setdefault("".join(draw.choices(syllables, k=draw.randint(3, 8))), "OG")
    rules = saved([Rule("text", *name) for name in names.items()], folder)
    sentences, seconds = [sentence.text for sentence in kattn.read_corpus(texts)], []
    kattn.tag(model, sentences[:20], keep_paragraphs=True)
    for given in (None, rules):
        started = time.process_time()
        found = kattn.tag(model, sentences, keep_paragraphs=True, rules=given)
        seconds.append(time.process_time() - started)
    print(f"{len(sentences):,} sentences; {real:,} real names; rules gave {(found['given_by'] == 'rule').sum():,}")
    print(f"processor time {seconds[0]:.1f} s, with the list {seconds[1]:.1f} s: {seconds[1] / seconds[0] - 1:+.1%}")


if __name__ == "__main__":
    measure = {"rules": ten_rules, "training": training, "names": name_list}[sys.argv[1]]
    with tempfile.TemporaryDirectory() as scratch:
        measure(kattn.load_model("starter"), Path(scratch), *sys.argv[2:])
