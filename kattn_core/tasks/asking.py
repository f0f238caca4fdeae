"""The target that a question picks, or all the targets of a corpus."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from kattn_core.attention.shares import Passes
from kattn_core.attention.target import Target
from kattn_core.base.messages import InputError, Message, Progress, Step, warning
from kattn_core.model.info import short_name
from kattn_core.model.model import Model
from kattn_core.tasks import masked_word, next_token, passage_answer, reply, similarity, text_class
from kattn_core.tasks.names.name import Name
from kattn_core.tasks.names.name import ask as ask_about_a_name
from kattn_core.tasks.names.predict import tag_all
from kattn_core.tasks.table import TASKS, Question
from kattn_core.text.sentence import SECOND_COLUMNS, Corpus, Sentence, Span, column, whole_rows
from kattn_core.text.types import match_types

_ASK: dict[str, Callable[[Model, Question, Passes], Target]] = {
    "name": ask_about_a_name,
    "mask": masked_word.ask,
    "next": next_token.ask,
    "class": text_class.ask,
    "answer": passage_answer.ask,
    "similar": similarity.ask,
    "reply": reply.ask,
}
_KOREAN = {
    "mask": Question(text="어제 친구▢ 편지를 보냈다", answer="에게", against="가"),
    "next": Question(text="대한민국의 수도는"),
    "class": Question(text="이야기는 뻔했지만 배우들의 연기가 정말 좋았다."),
    "pair": Question(text="민수는 기차를 타고 부산에 갔다.", second="민수는 여행을 했다."),
    "answer": Question(
        text="민수는 어디에 갔나요?",
        second="지영은 주말에 서울에 남았다. 민수는 기차를 타고 부산에 가서 바다를 보았다.",
    ),
    "similar": Question(text="부산 가는 기차는 언제 떠나나요?", second="부산행 열차는 아침 일곱 시에 출발합니다."),
    "reply": Question(
        text="제주로 가는 배는 몇 번 부두에서 떠나나요?",
        second="박물관은 아홉 시에 엽니다.\n\n제주로 가는 배는 7번 부두에서 떠납니다. 표는 배에서 팝니다.",
    ),
}
_ENGLISH = {
    "mask": Question(text="She dropped the ▢ in the mailbox this morning."),
    "next": Question(text="When Anna and Tom got to the station, Tom handed a ticket to"),
    "class": Question(text="The story was predictable, but the acting was wonderful."),
    "pair": Question(text="How did Mina get to Busan?", second="Mina took the morning train to Busan."),
    "answer": Question(
        text="Where did Mina go?",
        second="Jun stayed in Seoul for the weekend. Mina took the train to Busan to see the sea.",
    ),
    "similar": Question(text="When does the train to Busan leave?", second="The Busan express departs at seven."),
    "reply": Question(
        text="Which pier does the ferry to Jeju leave from?",
        second="The museum opens at nine.\n\nThe ferry to Jeju leaves from pier 7. Tickets are sold on board.",
    ),
}
_KOREAN_WORDS, _MOST_TOKENS = "어제 친구에게 편지를 보냈다", 12


@dataclass(frozen=True)
class CorpusTargets:
    """Each target with the number of its row among `rows`. `source` says whether names are gold or predicted."""

    rows: Sequence[Sentence]
    targets: list[tuple[int, Target]]
    source: str
    notes: tuple[Message, ...]


def target_of(model: Model, question: Question, passes: Passes | None = None) -> Target:
    """With notes on whatever of the texts it leaves out."""
    model = model.answering
    target = _ASK[_checked_task(model, question)](model, question, passes or Passes())
    if target.wanted and target.wanted == (target.rival_apart.wanted if target.rival_apart else target.rival):
        raise InputError("The answer and its rival are both “{answer}”. Choose another rival.", answer=target.answer)
    return replace(target, notes=(*model.notes_on(target.given), *target.notes, *_cropping_notes(target, question)))


def _checked_task(model: Model, question: Question) -> str:
    """The task that the question is put to. A setting of another task is refused."""
    task = task_of(model, question.reply)
    settings = {setting for other in TASKS.values() for setting in other.takes}
    if unused := sorted(question.changed().keys() & settings - set(TASKS[task].takes)):
        raise InputError(
            "{setting} doesn't apply to {name}, whose task is “{task}”. Leave it out, or choose another model.",
            setting=question.flag_of(unused[0]),
            name=short_name(model.info.name),
            task=TASKS[task].title,
        )
    return task


def task_of(model: Model, of_a_reply: bool = False) -> str:
    if model.task is None:
        raise InputError(
            "{name} has no trained head, so it gives no answer to explain. Choose a tagger, a classifier, a question "
            "answerer, a language model or a sentence-transformers model.",
            name=short_name(model.info.name),
        )
    if model.task == "name":
        model.require_tagging()
    if model.task == "similar":
        model.require_embedder()
    return "reply" if of_a_reply and model.task == "next" else model.task


def corpus_targets(
    model: Model, corpus: Corpus, asked: Question, source: str | None, type_map: Mapping[str, str], progress: Progress
) -> CorpusTargets:
    """Every name of every sentence; or for another task, the model's own answer to each row, or the row's `reply`."""
    task = _checked_task(model, asked)
    if task == "name":
        return _names(model, corpus, source or ("gold" if corpus.labelled else "predicted"), type_map, progress)
    if source or type_map:
        raise InputError("--spans and --type-map are about names, and this model finds none. Leave them out.")
    rows, targets, cropped, unreadable = whole_rows(corpus), [], 0, list[str]()
    for number, row in enumerate(rows):
        progress(Step(Message("reading"), number, len(rows)))
        second = column(row, SECOND_COLUMNS) if "second" in TASKS[task].takes else None
        written = column(row, ["reply"]) if asked.reply else None
        try:
            target = target_of(model, question := replace(asked, text=row.text, second=second, answer=written))
        except InputError as error:
            if _can_read(model, row.text, second) or len(unreadable) + 1 > len(rows) / 2:
                raise InputError(_about_row(model, corpus, row, error.message)) from None
            unreadable.append(row.text[:40])
            continue
        targets.append((number, target))
        cropped += any(_cropping_notes(target, question))
    notes = []
    if cropped:
        notes.append(
            warning("Rows that were too long, so that only a window of them was read: {count:,}.", count=cropped)
        )
    if unreadable:
        notes.append(
            warning(
                "Left out {count:,} row{count:/s} that the model reads mostly as [UNK], such as “{text}”.",
                count=len(unreadable),
                text=unreadable[0],
            )
        )
    return CorpusTargets(rows, targets, "predicted", tuple(notes))


def _can_read(model: Model, *texts: str | None) -> bool:
    try:
        for text in filter(None, texts):
            model.notes_on([model.tokenizer(text)])
    except InputError:
        return False
    return True


def _about_row(model: Model, corpus: Corpus, row: Sentence, cause: Message) -> Message:
    if model.task in ("answer", "similar") and column(row, SECOND_COLUMNS) is None:
        cause = Message("It has no passage. Put that in a column called second, passage or context.")
    return Message("{name}, at “{text}”: {cause}", name=corpus.name, text=row.text[:40], cause=cause)


def _cropping_notes(target: Target, question: Question) -> Iterator[Message]:
    for tokens, given in zip(target.given, (question.text, question.second, question.against), strict=False):
        if len(tokens.text.strip()) < len(str(given).strip()):
            yield (
                Message("Only the sentence, or the window, that holds the name was read.")
                if target.task == "name"
                else warning(
                    "The text is longer than the model reads at once, so only the window of {count:,} tokens that is "
                    "shown was read.",
                    count=len(tokens),
                )
            )


def _names(model: Model, corpus: Corpus, source: str, type_map: Mapping[str, str], progress: Progress) -> CorpusTargets:
    tokens, notes = [model.tokenize(sentence) for sentence in corpus], list[Message]()
    spans: list[tuple[Span, ...]]
    if source == "predicted":
        spans = [tagged.spans for tagged in tag_all(model, tokens, progress)]
    else:
        corpus.require_labels()
        types = match_types(model.types, corpus.types, type_map)
        models_type = {types.rename(kind): kind for kind in model.types if types.rename(kind)}
        notes += types.notes if types.names or types.ignored else ()
        spans = [
            tuple(replace(span, type=models_type.get(types.rename(span.type), span.type)) for span in gold)
            for gold in corpus.gold
        ]
    names, left_out = list[tuple[int, Target]](), 0
    for number, sentence_spans in enumerate(spans):
        for span in sentence_spans:
            try:
                names.append((number, Name.of(model, tokens[number], span)))
            except InputError:
                left_out += 1
    if not names:
        raise InputError("{name} has no name that the model can tag. Give sentences with entities.", name=corpus.name)
    if left_out:
        notes.append(
            Message(
                "Names left out, as no token starts inside them or the model lacks their type: {count:,}.",
                count=left_out,
            )
        )
    return CorpusTargets(corpus.with_spans(spans).sentences, names, source, tuple(notes))


def example_for(model: Model, of_a_reply: bool = False) -> Question:
    tokens, task = model.tokenizer(_KOREAN_WORDS), task_of(model, of_a_reply)
    labels = [str(label).lower() for label in model.network.config.id2label.values()]
    reads_pairs = task == "class" and (len(labels) == 1 or "entailment" in labels)
    return (_ENGLISH if tokens.unknown or len(tokens) > _MOST_TOKENS else _KOREAN)["pair" if reads_pairs else task]
