"""A choice that no longer applies is dropped, and no page is a dead end."""

import pytest
import tiny
from test_pages import opened
from transformers import AutoModelForQuestionAnswering, AutoModelForSequenceClassification

import kattn_core as kattn
from kattn_core.base.messages import Message
from kattn_core.loading import atlases, registry
from kattn_core.scans import repository

pytestmark = pytest.mark.usefixtures("home")
QUESTION = {"text": "누가 갔나?", "second": "민수가 부산에 갔다."}


def address_of(app):
    return {key: text if isinstance(text, str) else text[0] for key, text in app.query_params.items()}


def menu(app, label):
    return next(box for box in app.selectbox if box.label == label)


def links(app):
    return [link.proto.label.replace("\\", "") for link in app.get("page_link")]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    heads = {"answer": AutoModelForQuestionAnswering, "class": AutoModelForSequenceClassification}
    return {
        f"{task}{number}": str(tiny.save(tmp_path_factory.mktemp(task), head=head, labels=2))
        for task, head in heads.items()
        for number in (1, 2)
    }


@pytest.mark.parametrize(
    ("before", "after", "kept"),
    [("answer1", "class1", []), ("class1", "class2", ["text"]), ("answer1", "answer2", ["text", "second"])],
)
def test_another_model_keeps_only_as_much_of_the_question_as_it_can_read(before, after, kept, folders):
    first, second = registry.add(folders[before]), registry.add(folders[after])
    app = opened("why", model=first, lang="en", edited="누가 왔나?", **QUESTION)
    menu(app, "Model").set_value(second).run()
    assert not app.error
    wanted = {"model": second, "lang": "en", "task": after[:-1]} | {key: QUESTION[key] for key in kept}
    assert {key: text for key, text in address_of(app).items() if key != "classifier"} == wanted


def test_another_tagger_keeps_the_sentence_but_not_the_span(tagger_folder, particle_reader):
    first, second = registry.add(str(particle_reader.checkpoint.folder)), registry.add(str(tagger_folder))
    app = opened("why", model=first, text="우리는 부산에서 편지를 보냈다", span="0-2-PS", against="LC")
    menu(app, "Model").set_value(second).run()
    assert address_of(app) == {"model": second, "task": "name", "text": "우리는 부산에서 편지를 보냈다"}


def test_a_choice_that_is_not_offered_leaves_the_address(tagger_folder):
    app = opened("sentence", model=registry.add(str(tagger_folder)), text="부산에 갔다.", entity="7", layer="99")
    assert "entity" not in address_of(app) and address_of(app)["layer"] == menu(app, "Layer").value != "99"


def test_an_unlisted_model_leads_to_adding_it_and_any_other_can_be_chosen(tagger_folder):
    listed = registry.add(str(tagger_folder))
    app = opened("models", section="add", model="lab/tagger")
    [link] = app.get("page_link")
    assert "not listed here" in app.error[0].value and link.proto.query_string == "section=add&add=lab%2Ftagger"
    assert menu(app, "Model").value == "lab/tagger" and not menu(app, "Model").set_value(listed).run().error
    assert opened("models", section="add", add="lab/tagger").text_input[0].value == "lab/tagger"


def test_only_a_taggers_scan_asks_why_this_tag(tagger_folder, base_folder, sample):
    for folder, asks in ((tagger_folder, True), (base_folder, False)):
        model = kattn.load_model(registry.add(str(folder)), device="cpu")
        scan = kattn.scan(model, sample.select(4))
        scan_id = repository.import_scan(repository.export_scan(scan.folder), "scan.zip")
        labels = links(opened("corpus", scan=scan_id, model=model.info.name, layer="0", head="0"))
        assert "Open sentence" in labels and ("Why this tag?" in labels) == asks


def test_a_link_to_a_card_says_only_what_that_card_will_say(tagger_folder):
    model = registry.add(str(tagger_folder))
    for whole, label in ((None, "What does head 0.1 do?"), ({"model": model}, "0.1: rests")):
        atlases.keep(model, {(0, 1): Message("rests")}, whole)
        assert label in links(opened("sentence", model=model, text="부산에 갔다.", layer="0", head="1"))
