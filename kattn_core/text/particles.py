"""The particles after a name, and the form that each takes after a syllable."""

from kattn_core.text.morphemes import morphemes
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import as_read, nfc

# After a consonant, and after a vowel.
_FORMS = (
    *(("이", "가"), ("은", "는"), ("을", "를"), ("과", "와"), ("아", "야"), ("으로", "로"), ("이나", "나")),
    *(("이랑", "랑"), ("이라", "라"), ("이란", "란"), ("이든", "든"), ("이며", "며"), ("이여", "여")),
)
_RIEUL = 8
# Digits and capitals, by a syllable that ends as their Korean reading does.
_READ_AS = dict(zip("0123456789%LMNR", "영일이삼사오육칠팔구트엘엠엔알", strict=True))


def particle_end(text: str, end: int) -> int:
    """Where the run of particles that starts at `end` stops; `end` itself if there is none."""
    for piece in morphemes(text):
        if piece.start == end and piece.type.startswith("J"):
            end = piece.end
    return end


def is_particle(ending: str) -> bool:
    """Whether it is particles alone, after some noun. In its own sentence Kiwi misses one of the wrong form."""
    return any(particle_end(noun + ending, len(noun)) == len(noun + ending) for noun in ("사람", "친구"))


def without_particle(text: str, span: Span) -> Span:
    """The span up to any particles that it ends with."""
    starts = (piece.start for piece in morphemes(text) if span.start < piece.start < span.end)
    return Span(
        span.start, next((start for start in starts if particle_end(text, start) >= span.end), span.end), span.type
    )


def final_consonant(name: str) -> int | None:
    """Its number in Unicode's order, 0 after a vowel, and None if the spelling doesn't tell how the name ends."""
    composed = as_read(name).text.rstrip()
    last = composed[-1:]
    if last.isascii() and last.isalpha() and not composed[-2:].isupper():
        return None  # a word, and not a letter that is read by its name
    last = _READ_AS.get(last, "이" if last.isascii() and last.isupper() else last)
    return (ord(last) - ord("가")) % 28 if "가" <= last <= "힣" else None


def fitted(particle: str, name: str) -> str:
    """The particle, or run of them, in the form that `name` calls for. Unchanged if that can't be told."""
    consonant, particle = final_consonant(name), nfc(particle)
    matches = [(form, pair) for pair in _FORMS for form in pair if particle == form or _may_lead(form, particle)]
    if consonant is None or not matches:
        return particle
    form, (closed, opened) = max(matches, key=lambda match: len(match[0]))
    takes_open = consonant == 0 or (consonant == _RIEUL and opened == "로")
    return (opened if takes_open else closed) + particle[len(form) :]


def _may_lead(form: str, particle: str) -> bool:
    """As in 와는 or 로부터. The subject, topic and object particles always come last."""
    return form not in "이가은는을를아야" and particle.startswith(form)
