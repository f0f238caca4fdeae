"""Small real checkpoints of every family, with tokenizers trained on the sample corpus."""

import json
import shutil
from functools import cache

import datasets
import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import kattn_core as kattn
import kattn_core.loading.gemma3
from kattn_core.text.bio import bio_labels

LABELS = bio_labels(["DT", "LC", "OG", "PS", "QT", "TI"])
ENCODER = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 3, "intermediate_size": 64}
GROUPED = ENCODER | {"num_key_value_heads": 2, "head_dim": 12}
WINDOWED = {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
RELATIVE = {
    "relative_attention": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 8,
    "position_biased_input": False,
    "share_att_key": True,
    "norm_rel_ebd": "layer_norm",
}
FAMILIES = {
    "bert": ("wordpiece", ENCODER),
    "roberta": ("bytes", ENCODER | {"max_position_embeddings": 514}),
    "xlm-roberta": ("unigram", ENCODER | {"max_position_embeddings": 514}),
    "electra": ("wordpiece", ENCODER | {"embedding_size": 16}),
    "distilbert": ("wordpiece", {"dim": 32, "n_heads": 2, "n_layers": 2, "hidden_dim": 64}),
    "gpt2": ("unframed bytes", {"n_embd": 30, "n_head": 3, "n_layer": 2}),
    "llama": ("bytes after BOS", ENCODER | {"num_key_value_heads": 2}),
    "mistral": ("bytes after BOS", ENCODER | {"num_key_value_heads": 1, "sliding_window": 30}),
    "qwen2": ("unframed bytes", ENCODER | {"num_key_value_heads": 2}),
    "qwen3": ("unframed bytes", GROUPED | WINDOWED | {"use_sliding_window": True}),
    "gpt_neox": ("unframed bytes", ENCODER | {"rotary_pct": 0.5}),
    "gemma": ("bytes after BOS", GROUPED),
    "gemma2": ("bytes after BOS", GROUPED | WINDOWED | {"attn_logit_softcapping": 0.7, "query_pre_attn_scalar": 5}),
    "gemma3_text": ("bytes after BOS", GROUPED | WINDOWED | {"query_pre_attn_scalar": 5}),
    "modernbert": ("unigram", ENCODER | {"local_attention": 6, "global_attn_every_n_layers": 2}),
    "deberta-v2": ("wordpiece", ENCODER | RELATIVE),
}


@cache
def sample():
    return kattn.read_corpus("sample")


@cache
def tokenizer(kind):
    texts = [sentence.text for sentence in sample()] + ["a b s x < > / [ ] SEP"] * 3
    if kind == "wordpiece":  # every syllable, and the commonest two-syllable word starts
        letters = sorted({letter for text in texts for letter in text if not letter.isspace()})
        starts = [word[:2] for text in texts for word in text.split() if word[:2].isalpha() and len(word) > 1]
        common = sorted(start for start in set(starts) if starts.count(start) > 1)
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{x}" for x in letters), *common]
        return hf.BertTokenizer(vocab={piece: index for index, piece in enumerate(pieces)}, do_lower_case=False)
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if kind == "unigram":
        backend = Tokenizer(models.Unigram())
        backend.normalizer, backend.decoder = normalizers.NFKC(), decoders.Metaspace()
        backend.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
        trainer = trainers.UnigramTrainer(
            vocab_size=1500, special_tokens=special, unk_token="<unk>", show_progress=False
        )
    else:
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            vocab_size=900, special_tokens=special, initial_alphabet=alphabet, show_progress=False
        )
    backend.train_from_iterator(texts, trainer)
    if kind == "unigram":  # its trainer numbers the same pieces differently in every run
        pieces = [tuple(piece) for piece in json.loads(backend.to_str())["model"]["vocab"]]
        backend.model = models.Unigram(pieces[: len(special)] + sorted(pieces[len(special) :]), special.index("<unk>"))
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    if kind == "unframed bytes":
        backend.post_processor = processors.ByteLevel(trim_offsets=False)
    elif kind == "bytes after BOS":
        backend.post_processor = processors.TemplateProcessing("<s> $A", "<s> $A <s>:1 $B:1", [("<s>", 0)])
    names = dict(zip(("bos_token", "pad_token", "eos_token", "unk_token", "mask_token"), special, strict=True))
    return hf.PreTrainedTokenizerFast(tokenizer_object=backend, **names)


def save(folder, family="bert", head=hf.AutoModelForTokenClassification, labels=LABELS, seed=0, source=None, **changes):
    kind, shape = FAMILIES[family]
    source = source or tokenizer(kind)
    naming = {"num_labels": labels} if isinstance(labels, int) else {"id2label": dict(enumerate(labels))}
    ids = {name: getattr(source, name) for name in ("pad_token_id", "bos_token_id", "eos_token_id")}
    settings = {"vocab_size": len(source), "initializer_range": 0.2, **ids, **naming, **shape, **changes}
    torch.manual_seed(seed)
    head.from_config(hf.AutoConfig.for_model(family, **settings)).save_pretrained(folder)
    source.save_pretrained(folder)
    return folder


def eager(folder):
    """The same checkpoint as transformers itself runs it."""
    return hf.AutoModelForTokenClassification.from_pretrained(folder, attn_implementation="eager").requires_grad_(False)


def ids_of(model, text):
    return torch.tensor([model.tokenizer.framed(model.tokenizer(text).ids)])


def inline(path, sentences):
    lines = []
    for sentence in sentences:
        text = sentence.text
        for span in reversed(sentence.spans):
            text = f"{text[: span.start]}<{text[span.start : span.end]}:{span.type}>{text[span.end :]}"
        lines.append(text)
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def edited(source, folder, **config):
    """A copy of a checkpoint with another config, and with nothing of kattn's own."""
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("checkpoints", "kattn.json", "*head*", "*.sha256"))
    stored = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    (folder / "config.json").write_text(json.dumps(stored | config), encoding="utf-8")
    return folder


def scaled(model, head, factor=0.0):
    """transformers' own model, with one head's columns of the output projection scaled."""
    network = eager(model.checkpoint.folder)
    projection = network.base_model.get_submodule(f"{model.family.blocks}.{head[0]}.{model.family.output}")
    weight = projection.weight if isinstance(projection, torch.nn.Linear) else projection.weight.T
    width = weight.size(1) // model.info.heads
    weight[:, head[1] * width : (head[1] + 1) * width] *= factor
    return network


def log_probabilities(network, model, text):
    first = len(model.tokenizer.prefix)
    return network(ids_of(model, text)).logits[0, first : first + len(model.tokenizer(text))].log_softmax(dim=-1)


def klue_data_set(folder, train, validation):
    """That many sentences of the sample."""
    as_on_the_hub(folder, sample().sentences[:train], sample().sentences[-validation:])


def as_on_the_hub(folder, train, validation):
    """The sentences, laid out as KLUE-NER's are."""
    text, tag = datasets.Value("string"), datasets.ClassLabel(names=LABELS)
    features = datasets.Features({"sentence": text, "tokens": datasets.List(text), "ner_tags": datasets.List(tag)})
    (folder / "ner").mkdir(parents=True)
    card = "---\nconfigs:\n- config_name: ner\n  data_files:\n"
    for split, sentences in (("train", train), ("validation", validation)):
        rows = []
        for sentence in sentences:
            tags = ["O"] * len(sentence.text)
            for span in sentence.spans:
                tags[span.start : span.end] = [f"B-{span.type}"] + [f"I-{span.type}"] * (span.end - span.start - 1)
            rows.append({"sentence": sentence.text, "tokens": list(sentence.text), "ner_tags": tags})
        datasets.Dataset.from_list(rows, features).to_parquet(folder / f"ner/{split}-00000-of-00001.parquet")
        card += f"  - split: {split}\n    path: ner/{split}-*\n"
    (folder / "README.md").write_text(f"{card}---\n", encoding="utf-8")
