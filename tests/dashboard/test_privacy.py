"""An owner and two visitors act in any order. What each can read, and what is on disk, follow docs/deploy.md.

A thing is a kind and a file, such as ("scan", "가"). `Rules` knows nothing of kattn, and `Site` nothing of the rules.
"""

import json
import random
from collections import defaultdict
from contextlib import suppress

import psutil
import pytest
import tiny

from kattn_core import InputError
from kattn_core.corpora.options import ReadOptions
from kattn_core.corpora.writers import write_sentences
from kattn_core.dashboard import access, address, corpora, links, work
from kattn_core.jobs import asking, queue, stored, worker
from kattn_core.jobs.deleting import deletion_of
from kattn_core.jobs.queue import order_for
from kattn_core.jobs.uploads import keep_upload
from kattn_core.loading import registry
from kattn_core.loading.options import ModelOptions
from kattn_core.store import holdings
from kattn_core.studies.table import SCAN, TAG, TRAIN
from kattn_core.text.sentence import Sentence

PEOPLE = ("owner", "ann", "bob")
SECRETS = {"가": "첫째비밀", "나": "둘째비밀"}
WRITES = {"tagging": ["tagged"], "scanning": ["scan"], "training job": ["model", "training"]}
MADE_FROM_AN_UPLOAD = ["preview", *WRITES, "tagged", "scan", "training"]
HAS_AN_ADDRESS = [*WRITES, "scan", "model"]


class Rules:
    def __init__(self):
        self.holders, self.published, self.links = {}, set(), defaultdict(set)

    def can_read(self, person, thing):
        if thing not in self.holders:
            return False
        if thing[0] == "preview":
            return self.can_read(person, ("upload", thing[1]))
        is_owners_model = thing[0] == "model" and "owner" in self.holders[thing]
        return self._could_send(person, thing) or thing in self.published or is_owners_model

    def _could_send(self, person, thing):
        return person == "owner" or person in self.holders[thing] or thing in self.links[person]

    def _written_by(self, thing):
        return [(kind, thing[1]) for kind in WRITES.get(thing[0], ())]

    def upload(self, person, file):
        for kind in ("upload", "preview"):
            self.holders.setdefault((kind, file), set()).add(person)

    def run(self, person, job):
        if self.can_read(person, ("upload", job[1])):
            self.holders.setdefault(job, set()).add(person)
            written = self._written_by(job)
            is_new = written[0] not in self.holders  # or equal work has stored it already
            for thing in written:
                if is_new or thing in self.holders:
                    self.holders.setdefault(thing, set()).update(self.holders[job] if is_new else {person})

    def look(self, person, thing):
        return self.send(person, thing, person)  # their browser remembers the address

    def send(self, person, thing, to):
        """Gives whether the page's address has a key."""
        is_open_anyway = thing[0] == "model" and "owner" in self.holders[thing]
        if has_key := self._could_send(person, thing) and not is_open_anyway:
            self.links[to].add(thing)
        return has_key

    def publish(self, thing):
        self.published |= {thing, *self._written_by(thing)} & self.holders.keys()

    def unpublish(self, thing):
        jobs = [job for job in self.holders if thing in self._written_by(job)]
        self.published -= {thing, *self._written_by(thing), *jobs}

    def delete(self, person, thing):
        """Gives what the person let go of, but the server keeps."""
        if person != "owner" and person not in self.holders[thing]:
            return None
        kinds = {"upload": MADE_FROM_AN_UPLOAD, "model": ["training"]}.get(thing[0], [])
        listed = [each for each in (thing, *((kind, thing[1]) for kind in kinds)) if each in self.holders]
        is_last, staying = person == "owner" or self.holders[thing] == {person}, set()
        for each in listed:
            if is_last or self.holders[each] == {person}:
                del self.holders[each]
                self.published.discard(each)
            elif person in self.holders[each]:
                self.holders[each].remove(person)
                staying.add(each)
        return staying


class Site:
    """What the pages call, with real jobs. Each visit is a new session, whose address has all of a person's keys."""

    def __init__(self, monkeypatch, sample):
        self.ids, self.keys, self.tasks, self.person = {}, defaultdict(set), {}, None
        self.files = {}
        for number, (file, secret) in enumerate(SECRETS.items()):
            sentences = [*sample.sentences[4 * number : 4 * number + 4], Sentence(secret, ())]
            self.files[file] = [(f"{file}.jsonl", write_sentences(sentences, "jsonl").encode())]
        monkeypatch.setattr(access, "person", lambda: self.person)
        monkeypatch.setattr(address, "get", lambda _: ".".join(self.keys[self.person]))
        monkeypatch.setattr(links.st, "session_state", {})
        monkeypatch.setattr(work, "ensure_workers", self._work)

    def visit(self, person):
        self.person = person
        links.st.session_state.clear()
        links.begin_run()

    def _work(self):
        for waiting in queue.active():
            worker.run(queue.claim(waiting.lane), psutil.Process(), ModelOptions())
            assert queue.get(waiting.id).state == "done", queue.get(waiting.id).error

    def upload(self, person, file):
        self.visit(person)
        source = self.ids["upload", file] = keep_upload(self.files[file], ReadOptions())
        holdings.give([source], person)
        recipe = {"base": "shared", "data": source, "eval_data": source, "epochs": 1, "character_head": "no"}
        tasks = {
            "preview": corpora._reading(source),
            "tagging": work.Task(TAG, order_for(TAG.request(), "shared", data=source), file, "short"),
            "scanning": work.Task(SCAN, order_for(SCAN.request(), "shared", data=source), file, "short"),
            "training job": work.Task.of(TRAIN, TRAIN.request(**recipe), file),
        }
        for kind, task in tasks.items():
            self.tasks[kind, file], self.ids[kind, file] = task, queue.thing_of(task.id)
        tasks["preview"].start()

    def run(self, person, job):
        self.visit(person)
        on_disk = self.on_disk()
        with suppress(InputError):
            self.tasks[job].start(is_stale=lambda _: (WRITES[job[0]][0], job[1]) not in on_disk)
        for product in holdings.made_from(self.ids[job]):
            self.ids[product.partition(":")[0], job[1]] = product

    def look(self, person, thing):
        return self.send(person, thing, person)

    def send(self, person, thing, to):
        self.visit(person)
        self._opens(thing)
        self.keys[to].update((links.keys_on_screen() or "").split("."))
        return bool(links.keys_on_screen())

    def publish(self, thing):
        asking.publish([self.ids[thing]])

    def unpublish(self, thing):
        asking.unpublish([self.ids[thing]])

    def delete(self, person, thing):
        with suppress(InputError):
            deletion = deletion_of([self.ids[thing]], person)
            deletion.carry_out()
            return {each for each, name in self.ids.items() if name in deletion.staying}

    def _opens(self, thing):
        name = self.ids[thing].partition(":")[2]
        with suppress(InputError):
            if thing in self.tasks:
                return self.tasks[thing].job() is not None
            if thing[0] != "model" or registry.is_private(name):
                links.require(self.ids[thing])
            return True
        return False

    def on_disk(self):
        things = {name: thing for thing, name in self.ids.items()}
        return {things[item.id] for item in stored.items() if item.id != "model:shared"}

    def readable(self, person, things):
        self.visit(person)
        opened = {thing for thing in things if self._opens(thing)}
        listed = {f"model:{name}" for name in links.listed_models()}
        assert all((self.ids[thing] in listed) == (thing in opened) for thing in things if thing[0] == "model")
        return opened


def next_step(draw, rules):
    things = sorted(thing for thing in rules.holders if thing[0] not in ("preview", "training"))
    files, person = [file for kind, file in things if kind == "upload"], draw.choice(PEOPLE[1:] * 2 + PEOPLE)
    if not files or draw.random() < 0.06:
        return "upload", person, draw.choice(list(SECRETS))
    thing = draw.choice([*things, *(("upload", file) for file in files)])
    addressed = [each for each in things if each[0] in HAS_AN_ADDRESS]
    steps = [("run", person, (draw.choice(["tagging", "scanning", *WRITES]), draw.choice(files)))] * 4
    steps += [("publish", thing)] * 2 + [("unpublish", draw.choice([thing, *sorted(rules.published)]))]
    steps += [("delete", draw.choice([person, *sorted(rules.holders[thing])]), thing)] * 2
    if addressed:
        published = [each for each in addressed if each in rules.published]
        steps += [("look", person, draw.choice(published or addressed))] * 2
        steps += [("send", person, draw.choice(addressed), draw.choice(PEOPLE[1:]))]
    return draw.choice(steps)


def secrets_in(home):
    contents = b" ".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    forms = {file: (secret, json.dumps(secret).strip('"')) for file, secret in SECRETS.items()}
    return {file for file in SECRETS if any(form.encode() in contents for form in forms[file])}


@pytest.mark.parametrize("seed", [15, 55])  # between them, every rule has a case
def test_what_each_can_read_and_what_is_on_disk_follow_the_rules(seed, home, tagger_folder, sample, monkeypatch):
    tiny.edited(tagger_folder, home / "models/shared")
    draw, rules, site, history = random.Random(seed), Rules(), Site(monkeypatch, sample), []
    for _ in range(70):
        action, *values = step = next_step(draw, rules)
        history.append(step)
        assert getattr(site, action)(*values) == getattr(rules, action)(*values), history
        assert site.on_disk() == rules.holders.keys(), history
        assert secrets_in(home) == {file for kind, file in rules.holders if kind == "upload"}, history
        for person in PEOPLE:
            wanted = {thing for thing in rules.holders if rules.can_read(person, thing)}
            assert site.readable(person, rules.holders) == wanted, (person, history)
            for thing in (thing for thing in rules.published if thing[0] in HAS_AN_ADDRESS):
                assert site.send(person, thing, to=None) == rules.send(person, thing, to=None), (person, history)
        held = holdings.all_holders()
        assert {thing: held[site.ids[thing]] for thing in rules.holders} == rules.holders, history
