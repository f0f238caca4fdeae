"""Models whose attention is known: one that gives whatever a test says, and one that needs a single head."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import torch
import transformers as hf

from kattn_core import Corpus, Sentence, Span
from kattn_core.attention.probe import Layer
from kattn_core.model.model import Model
from kattn_core.patterns.edges import Layout
from kattn_core.text.morphemes import morphemes


@dataclass(frozen=True, eq=False, repr=False)
class Planted(Model):
    layouts: dict = None
    attend: object = None

    @property
    def grams(self):
        return [torch.ones(1, 1, 1)] * self.info.layers

    def states(self, batch, probe=None, body=None):
        size = batch.ids.size(1)
        weights = torch.zeros(self.info.layers, len(batch.rows), self.info.heads, size, size)
        for index, row in enumerate(batch.rows):
            content = slice(batch.offset, batch.offset + len(row.ids))
            given = torch.as_tensor(self.attend(self.layouts[tuple(row.ids)]), dtype=torch.float32)
            weights[:, index, :, content, content] = given
            weights[:, index, :, content, 0] = (1 - given.sum(dim=-1)).clamp_min(0)  # the rest rests on [CLS]
        for index, layer in enumerate(weights):
            values = torch.ones(*layer.shape[:3], 1)
            probe.observe(Layer(index, layer, values, values, values, 1.0))
        return torch.zeros(len(batch.rows), size, self.network.config.hidden_size)


def plant(model, sentences, attend, layers, heads, **info):
    """`attend(layout)` gives [layer, head, query, key] over the content tokens."""
    layouts = (Layout(sentence, model.tokenizer(sentence.text)) for sentence in sentences)
    fields = {name: getattr(model, name) for name in Model.__dataclass_fields__}
    fields["info"] = replace(model.info, layers=layers, heads=heads, labels=(), **info)
    return Planted(**fields, layouts={layout.tokens.ids: layout for layout in layouts}, attend=attend)


def within(groups):
    """Each token spreads evenly over the tokens of its group."""
    same = np.equal.outer(groups, groups)
    return same / same.sum(axis=1, keepdims=True)


def noun_and_name_heads(layout):
    """A token after any noun looks back at it in head 0, and in head 1 only if that noun is a name."""
    tokens, pieces = layout.tokens, morphemes(layout.tokens.text)
    particles = {piece.start for piece in pieces if piece.type.startswith("J")}
    heads = np.full((2, len(tokens), len(tokens)), 1 / len(tokens))
    after_names = [span.last + 1 for span in layout.spans if span.last + 1 < len(tokens)]
    for head, queries in enumerate(([n for n in range(1, len(tokens)) if tokens.starts[n] in particles], after_names)):
        heads[head, queries] = np.eye(len(tokens), k=-1)[queries]
    return heads[None]


HEAD = 1, 5
_NAMES = {"LC": ("부산", "서울", "대구", "광주"), "PS": ("민수", "지영", "철수", "영희")}
_PARTICLES = {"LC": "에서", "PS": "에게"}
_WORDS = (("어제", "오늘", "결국"), ("우리는", "그들은"), ("편지를", "선물을"), ("보냈다", "받았다"))


def particle_corpus():
    """192 sentences, in each of which a particle gives away the one name's type."""
    sentences = []
    for kind, (first, second, third, verb) in product(_NAMES, product(*_WORDS)):
        for name in _NAMES[kind]:
            start = len(first) + len(second) + 2
            text = f"{first} {second} {name}{_PARTICLES[kind]} {third} {verb}"
            sentences.append(Sentence(text, (Span(start, start + len(name), kind),)))
    return Corpus("particles", tuple(sentences))


def save_particle_reader(folder):
    """A real BERT, set by hand: `HEAD` copies a particle onto the token before it, and the tag is read off that."""
    words = [word for group in (*_NAMES.values(), *_WORDS) for word in group]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##에서", "##에게", *words]
    source = hf.BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}, do_lower_case=False)
    shape = {"hidden_size": 256, "num_attention_heads": 16, "num_hidden_layers": 2, "intermediate_size": 4}
    labels = dict(enumerate(["B-LC", "I-LC", "B-PS", "I-PS", "O"]))
    config = hf.BertConfig(
        vocab_size=len(pieces), max_position_embeddings=14, id2label=labels, initializer_range=0.003, **shape
    )
    torch.manual_seed(0)
    network = hf.BertForTokenClassification(config).requires_grad_(False)
    # Dimensions 0-13 hold the position, 16 and 17 the particles, 18 any other token, and 20 and 21 what is copied.
    embeddings, attention = network.bert.embeddings, network.bert.encoder.layer[HEAD[0]].attention
    embeddings.position_embeddings.weight[:] = torch.eye(14, 256)
    embeddings.word_embeddings.weight[:] = torch.eye(256)[[{5: 16, 6: 17}.get(n, 18) for n in range(len(pieces))]]
    unit, dimension = 128**-0.5, 16 * HEAD[1]  # layer normalisation turns each of a token's two ones into 1 / unit
    for position in range(13):
        attention.self.query.weight[dimension + position + 1, position] = 10 * unit
        attention.self.key.weight[dimension + position + 1, position + 1] = unit
    attention.self.query.bias[dimension], attention.self.key.weight[dimension, 16:18] = 10, unit
    for particle in range(2):
        attention.self.value.weight[dimension + particle, 16 + particle] = unit
        attention.output.dense.weight[20 + particle, dimension + particle] = 1
        network.classifier.weight[2 * particle, 20 + particle] = 20
    network.classifier.bias[-1] = 11
    network.save_pretrained(folder)
    source.save_pretrained(folder)
    return folder


def save_for_task(reader_folder, folder, task):
    """The particle reader under another task's head, which reads off what `HEAD` copied.

    For a class, [CLS] looks at the particle. As a decoder, so does the last token.
    """
    body = hf.BertModel.from_pretrained(reader_folder, add_pooling_layer=False)
    kinds = {"mask": hf.BertForMaskedLM, "next": hf.BertLMHeadModel, "class": hf.BertForSequenceClassification}
    settings = {"id2label": {0: "place", 1: "person"}, "is_decoder": task == "next", "tie_word_embeddings": False}
    torch.manual_seed(0)
    network = kinds.get(task, hf.BertForQuestionAnswering)(hf.BertConfig.from_pretrained(reader_folder, **settings))
    network.requires_grad_(False).bert.load_state_dict(body.state_dict(), strict=False)
    source = hf.AutoTokenizer.from_pretrained(reader_folder)
    if task == "mask":  # what follows a typed blank starts a word
        source = hf.BertTokenizer(vocab={k.removeprefix("##"): n for k, n in source.vocab.items()}, do_lower_case=False)
    if task == "class":
        network.bert.pooler.dense.weight[:] = torch.eye(256) / 8
        network.classifier.weight[:, 20:22] = 20 * torch.eye(2)
    elif task == "answer":
        network.qa_outputs.weight[:, 20] = 20
    else:
        network.cls.predictions.transform.dense.weight[:] = torch.eye(256)
        network.cls.predictions.decoder.weight[source.convert_tokens_to_ids(["부산", "민수"]), [20, 21]] = 8
    network.save_pretrained(folder)
    source.save_pretrained(folder)
    return folder
