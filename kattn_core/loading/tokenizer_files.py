"""A checkpoint's tokenizer as it was trained, from whichever files hold it. Its own code is never run.

AutoTokenizer rebuilds a tokenizer from a class's defaults, which for well-known Korean checkpoints gives only [UNK].
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, processors
from tokenizers import Tokenizer as Backend

from kattn_core.base.arrays import Json
from kattn_core.base.messages import InputError, warning
from kattn_core.loading.finding import TOKENIZER_FILES
from kattn_core.model.checkpoint import Checkpoint
from kattn_core.model.tokenizer import Tokenizer
from kattn_core.store.storage import read_json
from kattn_core.text.unicode import has_hangul

_USUAL_MARKS = {
    "unk": ("[UNK]", "<unk>"),
    "pad": ("[PAD]", "<pad>"),
    "mask": ("[MASK]", "<mask>"),
    "cls": ("[CLS]",),
    "sep": ("[SEP]",),
    "bos": (),
    "eos": (),
}
_WITH_BERTS_MARKS = ("bert", "distilbert", "electra")


def read_tokenizer_files(folder: Path, config: Json, name: str, causal: bool = False) -> Tokenizer:
    settings: Json = {}
    for file in ("special_tokens_map.json", "tokenizer_config.json"):
        settings |= read_json(folder / file) if (folder / file).exists() else {}
    pieces, notes = sorted(folder.glob("*.model")), []
    if (folder / "tokenizer.json").exists():
        backend = _as_saved(folder, settings)
    elif pieces and config.get("model_type") in _WITH_BERTS_MARKS:
        backend = _sentencepiece(pieces[0], folder / "vocab.txt", name)
    elif (folder / "vocab.txt").exists():
        backend, settings = _by_transformers(folder, settings, "BertTokenizer", **_casing(folder, settings))
        if settings.get("auto_map"):
            notes.append(
                warning(
                    "Warning: {name} comes with tokenizer code of its own, which kattn never runs. Its vocabulary "
                    "is read as plain WordPiece, so tokens may differ from those it was trained on.",
                    name=name,
                )
            )
    else:
        backend, settings = _by_transformers(folder, settings, "AutoTokenizer")
    marks = _marks(backend, settings, config)
    backend.add_special_tokens(list(marks.values()))
    if {"cls", "sep"} <= marks.keys() and not causal and not backend.num_special_tokens_to_add(False):
        first, last = ((marks[role], backend.get_vocab()[marks[role]]) for role in ("cls", "sep"))
        backend.post_processor = processors.BertProcessing(last, first)
    length = settings.get("model_max_length")
    return Tokenizer(
        backend, marks, notes, length if isinstance(length, int) else None, _chat_template(folder, settings)
    )


def _chat_template(folder: Path, settings: Json) -> str | None:
    if (folder / "chat_template.jinja").exists():
        return (folder / "chat_template.jinja").read_text(encoding="utf-8")
    stored = settings.get("chat_template")
    return {each["name"]: each["template"] for each in stored}.get("default") if isinstance(stored, list) else stored


def _as_saved(folder: Path, settings: Json) -> Backend:
    """With the settings that transformers lets tokenizer_config.json override."""
    backend = Backend.from_file(str(folder / "tokenizer.json"))
    if isinstance(backend.normalizer, normalizers.BertNormalizer):
        backend.normalizer.lowercase = settings.get("do_lower_case", backend.normalizer.lowercase)
        backend.normalizer.strip_accents = settings.get("strip_accents", backend.normalizer.strip_accents)
    if isinstance(backend.pre_tokenizer, pre_tokenizers.ByteLevel) and settings.get("add_prefix_space") is not None:
        backend.pre_tokenizer.add_prefix_space = settings["add_prefix_space"]
    return backend


def _by_transformers(folder: Path, settings: Json, class_name: str, **options: Any) -> tuple[Backend, Json]:
    import transformers

    source = getattr(transformers, class_name).from_pretrained(folder, trust_remote_code=False, **options)
    if not hasattr(source, "backend_tokenizer"):
        raise InputError(
            "{kind} gives no character offsets. Use a checkpoint that has a tokenizer.json.", kind=type(source).__name__
        )
    return source.backend_tokenizer, settings | source.special_tokens_map


def _casing(folder: Path, settings: Json) -> Json:
    """Lower-casing takes Hangul apart, so a vocabulary with capitals or whole syllables was made without it."""
    if "do_lower_case" in settings:
        return {}
    pieces = [piece for piece in (folder / "vocab.txt").read_text(encoding="utf-8").split() if piece[0] != "["]
    has_syllables = any("가" <= piece[-1] <= "힣" for piece in pieces if has_hangul(piece))
    return {"do_lower_case": not (has_syllables or any(piece != piece.lower() for piece in pieces))}


def _sentencepiece(path: Path, vocabulary: Path, name: str) -> Backend:
    """KoBERT's kind: SentencePiece cuts the text, and vocab.txt, if there is one, numbers the pieces."""
    from transformers.convert_slow_tokenizer import import_protobuf

    proto = import_protobuf().ModelProto.FromString(path.read_bytes())
    if proto.trainer_spec.model_type != proto.trainer_spec.UNIGRAM:
        raise InputError(
            "{file} of {name} is a kind of SentencePiece model that kattn can't read under a BERT. Save the "
            "tokenizer as tokenizer.json.",
            file=path.name,
            name=name,
        )
    scores = {piece.piece: piece.score for piece in proto.pieces}
    order = vocabulary.read_text(encoding="utf-8").removesuffix("\n").split("\n") if vocabulary.exists() else [*scores]
    unknown, never = order.index(proto.pieces[proto.trainer_spec.unk_id].piece), min(scores.values()) - 100
    backend = Backend(models.Unigram([(piece, scores.get(piece, never)) for piece in order], unknown))
    table = proto.normalizer_spec.precompiled_charsmap
    tidying = [normalizers.Precompiled(table)] if table else []
    backend.normalizer = normalizers.Sequence([*tidying, normalizers.Replace(Regex(r"\s+"), " "), normalizers.Strip()])
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    return backend


def _marks(backend: Backend, settings: Json, config: Json) -> dict[str, str]:
    marks = {}
    for role, usual in _USUAL_MARKS.items():
        named, number = settings.get(f"{role}_token"), config.get(f"{role}_token_id")
        candidates = [named.get("content") if isinstance(named, dict) else named]
        if role == "unk":
            candidates.insert(0, getattr(backend.model, "unk_token", None))
        if role in ("bos", "eos") and f"{role}_token" not in settings and isinstance(number, int) and number >= 0:
            candidates.append(backend.id_to_token(number))
        known = (piece for piece in (*candidates, *usual) if piece and backend.token_to_id(piece) is not None)
        if piece := next(known, None):
            marks[role] = piece
    return marks


def read_tokenizer(checkpoints: Sequence[Checkpoint], embeddings: int, causal: bool) -> Tokenizer:
    """From the first checkpoint that has one. The last is the model's body, which has `embeddings` tokens."""
    for checkpoint in checkpoints:
        if any(any(checkpoint.folder.glob(pattern)) for pattern in TOKENIZER_FILES):
            tokenizer = read_tokenizer_files(checkpoint.folder, checkpoints[-1].config, checkpoint.name, causal)
            if not tokenizer.fits(embeddings):
                raise InputError(
                    "The tokenizer of {name} has more tokens than the {count:,} of its model. Save the model's own "
                    "tokenizer in its folder.",
                    name=checkpoint.name,
                    count=embeddings,
                )
            return tokenizer
    raise InputError("{name} has no tokenizer files. Save its tokenizer in the same folder.", name=checkpoints[0].name)
