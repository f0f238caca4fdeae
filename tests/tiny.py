"""Small real checkpoints of every family, with tokenizers trained on the sample corpus."""

from functools import cache

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

import kattn_core as kattn
from kattn_core.text.bio import bio_labels

LABELS = bio_labels(["DT", "LC", "OG", "PS", "QT", "TI"])
ENCODER = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 3, "intermediate_size": 64}
FAMILIES = {
    "bert": ("wordpiece", ENCODER),
    "roberta": ("bytes", ENCODER | {"max_position_embeddings": 514}),
    "xlm-roberta": ("unigram", ENCODER | {"max_position_embeddings": 514}),
    "electra": ("wordpiece", ENCODER | {"embedding_size": 16}),
    "distilbert": ("wordpiece", {"dim": 32, "n_heads": 2, "n_layers": 2, "hidden_dim": 64}),
    "gpt2": ("bytes", {"n_embd": 30, "n_head": 3, "n_layer": 2}),
    "llama": ("bytes", ENCODER | {"num_key_value_heads": 2}),
    "mistral": ("bytes", ENCODER | {"num_key_value_heads": 1}),
    "qwen2": ("bytes", ENCODER | {"num_key_value_heads": 2}),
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
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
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
