"""For each task, a question that shows what can be asked, in Korean if the model reads that well."""

from kattn_core.model.model import Model
from kattn_core.tasks.table import Question

_KOREAN = {
    "mask": Question(text="어제 친구▢ 편지를 보냈다", answer="에게", against="가"),
    "next": Question(text="대한민국의 수도는"),
    "class": Question(text="이야기는 뻔했지만 배우들의 연기가 정말 좋았다."),
    "pair": Question(text="민수는 기차를 타고 부산에 갔다.", second="민수는 여행을 했다."),
    "answer": Question(
        text="민수는 어디에 갔나요?",
        second="지영은 주말에 서울에 남았다. 민수는 기차를 타고 부산에 가서 바다를 보았다.",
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
}
_KOREAN_WORDS, _MOST_TOKENS = "어제 친구에게 편지를 보냈다", 12


def example_for(model: Model) -> Question:
    tokens, task = model.tokenizer(_KOREAN_WORDS), str(model.task)
    labels = [str(label).lower() for label in model.network.config.id2label.values()]
    reads_pairs = task == "class" and (len(labels) == 1 or "entailment" in labels)
    return (_ENGLISH if tokens.unknown or len(tokens) > _MOST_TOKENS else _KOREAN)["pair" if reads_pairs else task]
