"""The `mask` task: which filler goes in a hidden stretch of a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kattn_core.attention.shares import Passes
from kattn_core.attention.target import Reading, Target
from kattn_core.base.messages import InputError, Message, flag
from kattn_core.model.model import Model
from kattn_core.tasks.table import BLANK, TYPED_BLANK, UNFINISHED, Question
from kattn_core.tasks.texts import continuation, cropped, require_known, window_around
from kattn_core.text.edits import same_text
from kattn_core.text.sentence import Span, check_spans
from kattn_core.text.tokens import Tokens

_NO_BLANK = Message(
    "This model fills in a hidden word, and the text has none. {remedy}",
    remedy=flag(
        f"Type {BLANK} or ___ in its place, or give its characters with --mask, such as 5-7.",
        Message("Type ▢ or ___ in its place."),
    ),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class MaskedWord(Target):
    """The `masked` tokens stand for the characters `hidden`. There are as many as the text `filler` has, or one.

    Where a typed answer has a gap of another length, the model's own answer is still that in the `usual` gap.
    """

    task = "mask"
    source: str
    hidden: Span
    masked: tuple[int, ...]
    filler: str | None
    usual: "MaskedWord | None" = None

    @property
    def stretch(self) -> Span:
        return self.hidden

    @property
    def deciding(self) -> list[int]:
        return [self.positions[0][token] for token in self.masked]

    def written(self, options: Sequence[int]) -> str:
        """In a gap that was made for the typed answer, the likeliest tokens spell no word."""
        if self.usual and options not in (self.wanted, self.rival):
            return UNFINISHED
        return self.model.tokenizer.written(options).strip() or "▁"

    def edited(self, texts: Sequence[str]) -> "MaskedWord":
        in_source = Span(self.hidden.start + self.offsets[0], self.hidden.end + self.offsets[0], "")
        if (hidden := _typed_blank(texts[0]) or same_text(self.source, in_source, texts[0])) is None:
            raise InputError(_NO_BLANK)
        edited = masked(self.model, texts[0], hidden, self.filler)
        if len(edited.masked) != len(self.masked):
            raise InputError(
                "In your edit, “{answer}” is cut into other tokens, so the two can't be compared. Keep the space "
                "before it as it was.",
                answer=self.answer,
            )
        return replace(edited, wanted=self.wanted, rival=self.rival, usual=self.usual and self.usual.edited(texts))

    def with_own_answer(self, intact: Reading) -> Reading:
        if self.usual is None:
            return intact
        return replace(intact, answer=self.usual.written(self.chosen(self.usual.run().logits[0])))


def ask(model: Model, question: Question, passes: Passes) -> MaskedWord:
    text = str(question.text)
    hidden = check_spans(text, [Span(*question.mask, "")])[0] if question.mask else _typed_blank(text)
    if hidden is None:
        raise InputError(_NO_BLANK)
    written = text[hidden.start : hidden.end]
    usual = masked(model, text, hidden, None if TYPED_BLANK.fullmatch(written) else written)
    if question.answer:
        target = _filled(model, text, hidden, question.answer)
    else:
        target = replace(usual, wanted=usual.chosen(passes.logits(usual)))
    if target.texts[0].ids != usual.texts[0].ids:
        target = replace(target, usual=usual)
    if not question.against:
        return target
    rival = _filled(model, text, hidden, question.against)
    return replace(target, rival=rival.wanted) if rival.texts[0].ids == target.texts[0].ids else target.versus(rival)


def masked(model: Model, text: str, hidden: Span, filler: str | None) -> MaskedWord:
    """The two sides are tokenised apart, so that no token that stays holds a part of what is hidden."""
    before, mask_id = text[: hidden.start], model.tokenizer.mask_id or 0
    left = model.tokenizer(before.rstrip())
    middle = continuation(model, before, filler) if filler else Tokens(BLANK, (mask_id,), (0,), (1,))
    if TYPED_BLANK.fullmatch(text[hidden.start : hidden.end]):  # as a tokenizer reads what follows its own mask
        right = model.tokenizer(text[hidden.end :])
    else:
        right = continuation(model, before + (filler or "0"), text[hidden.end :])
    if not middle.anchored:
        raise InputError(
            "No token starts in characters {start} to {end}. Choose a wider stretch.",
            start=hidden.start,
            end=hidden.end,
        )
    is_masked = [token in middle.anchored for token in range(len(middle))]  # a bare word-start mark stays
    middle_ids = [mask_id if hides else token_id for hides, token_id in zip(is_masked, middle.ids, strict=True)]
    middle_ends = [hidden.end if hides else hidden.start for hides in is_masked]
    tokens = Tokens(
        text,
        (*left.ids, *middle_ids, *right.ids),
        (*left.starts, *[hidden.start] * len(middle), *(hidden.end + start for start in right.starts)),
        (*left.ends, *middle_ends, *(hidden.end + end for end in right.ends)),
        left.unknown | {len(left) + len(middle) + token for token in right.unknown},
    )
    window = window_around(model, tokens, len(left), len(left) + len(middle) - 1)
    tokens, offset = cropped(tokens, window.start, window.end)
    return MaskedWord(
        model=model,
        texts=(tokens,),
        offsets=(offset,),
        source=text,
        hidden=Span(hidden.start - offset, hidden.end - offset, ""),
        masked=tuple(len(left) + token - window.start for token in middle.anchored),
        filler=filler,
    )


def _typed_blank(text: str) -> Span | None:
    blanks = [Span(*blank.span(), "") for blank in TYPED_BLANK.finditer(text)]
    if len(blanks) > 1:
        raise InputError("The text has {count} blanks. Keep the one to ask about.", count=len(blanks))
    return blanks[0] if blanks else None


def _filled(model: Model, text: str, hidden: Span, filler: str) -> MaskedWord:
    """With the filler as the answer in question, in a gap of its own length."""
    tokens = require_known(continuation(model, text[: hidden.start], filler))
    return replace(masked(model, text, hidden, filler), wanted=tuple(tokens.ids[token] for token in tokens.anchored))
