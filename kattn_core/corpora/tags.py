"""What a tag is, and what an entity's type looks like."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from kattn_core.base.messages import InputError, Message
from kattn_core.corpora.notes import shown
from kattn_core.corpora.options import LABEL_ORDER, ORDER_CHOICES, LabelOrderNeeded
from kattn_core.corpora.reader import CorpusReader
from kattn_core.text.bio import parse_tag

NUMBER = re.compile(r"[0-9]{1,9}")
# KLUE's, CoNLL's and OntoNotes's, and the fine types of the National Institute of Korean Language.
TYPE_CODE = r"(?:(?:PS|LC[PG]?|OGG?|DT|TI|QT)(?:_[A-Z]+)?|PER|LOC|ORG|GPE|DAT|PERSON|LOCATION|ORGANIZATION|DATE)"
TYPE_NAME = rf"(?:{TYPE_CODE}|[Pp]erson|[Oo]rgani[sz]ation|인물|인명|사람|지명|장소|기관명?)"
# Tags for phrases and parts of speech are spelled as an entity's are.
SYNTAX_TYPES = frozenset({"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "NNG", "NNP", "VV", "NOUN", "VERB"})
_TYPE_WITH_SPACES = re.compile(r"[BI]-\w+(?: (?!O\b)\w+){1,3}")
_BARE_TYPE = re.compile(r"[^\W\d][\w.\-/]+")
_UNTAGGED = frozenset({"O", "-", "_", "*", ""})


def is_tag(cell: str) -> bool:
    return bool(parse_tag(cell) or _TYPE_WITH_SPACES.fullmatch(cell))


def tag_name(tag: object, reader: CorpusReader, names: Sequence[str] | None = None) -> str:
    """`tag` checked, or looked up if it is a number: in the data's own `names`, else in the user's order."""
    if isinstance(tag, str) and is_tag(tag.strip()):
        return tag.strip()
    if not (type(tag) is int or (isinstance(tag, str) and NUMBER.fullmatch(tag))):
        raise InputError("{tag} is no tag. Write tags as O, B-TYPE and I-TYPE.", tag=shown(tag))
    if names is None:
        names = reader.order
        reader.used_options.add("label_order")
    if names is None:
        raise LabelOrderNeeded(
            "the tag {tag} is a number, and only a label order ({option}) can say which tag it stands for. {advice}",
            tag=shown(tag),
            option=LABEL_ORDER,
            advice=ORDER_CHOICES,
        )
    if not 0 <= int(tag) < len(names):
        raise InputError(
            "the tag {tag} is outside the label order, 0 to {last}. Correct the one at fault.",
            tag=shown(tag),
            last=len(names) - 1,
        )
    return names[int(tag)]


def are_bare_types(tags: Collection[object]) -> bool:
    """Whether O stands beside types with no B or I, as Stanford's tagger and Few-NERD write them."""
    types = {tag for tag in tags if tag != "O"}
    return "O" in tags and bool(types) and all(_BARE_TYPE.fullmatch(str(tag)) and not is_tag(str(tag)) for tag in types)


def with_roles(types: Sequence[str], reader: CorpusReader) -> list[str]:
    """Such types as tags. Neighbours of one type can't be told apart, so they are one name."""
    reader.note(Message("The tags have no B or I, so neighbouring tokens of one type were read as one name."))
    tags = []
    for before, kind in pairwise(["O", *types]):
        is_type = isinstance(kind, str) and _BARE_TYPE.fullmatch(kind) and not is_tag(kind)
        tags.append(f"{'I' if kind == before else 'B'}-{kind}" if is_type else kind)
    return tags


def are_entity_tags(items: Collection[object]) -> bool:
    """Whether these mark an entity, in a spelling that kattn reads or not. Ids such as S-001 don't."""
    distinct = {item for item in items if isinstance(item, str)}
    marking = distinct - _UNTAGGED
    types = [parsed[1] if (parsed := parse_tag(item)) else item for item in marking]
    known = [kind for kind in types if re.fullmatch(TYPE_CODE, kind)]
    tags = [item for item in marking if is_tag(item) or item == "B" or item in known]
    tags = [tag for tag in tags if not tag[2:].isdecimal()]
    is_sequence = len(items) > 1 and ("O" in distinct or any(tag.startswith("I-") for tag in tags))
    is_known = bool(known) and (len(items) > 1 or known[0] not in marking)
    are_tags = bool(set(tags) - {"B"}) and len(tags) >= 0.6 * len(marking)
    return are_tags and SYNTAX_TYPES.isdisjoint(types) and (is_sequence or is_known)
