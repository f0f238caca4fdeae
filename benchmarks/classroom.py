"""Thirty visitors ask Why at once, each about a sentence of 125 tokens: `classroom.py DATA [MODEL]`.

They speak the server's protocol with no browser, and each leaves once the explanation has been drawn.
"""

import os
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from urllib.parse import urlencode

from browsing import Server
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from visiting import session

import kattn_core as kattn
from kattn_core.text.sentence import write_spans

TOKENS, VISITORS = 125, 30
MODEL = sys.argv[2] if sys.argv[2:] else "starter"


@dataclass
class Visit:
    places: list[int] = field(default_factory=list)
    answered: float = 0


def questions(corpus: kattn.Corpus) -> list[dict[str, str]]:
    """Sentences run together and cut to length, each with its first name."""
    tokenizer, sentences = kattn.load_model(MODEL).tokenizer, iter(corpus)
    asked = []
    for first in filter(lambda sentence: sentence.spans, sentences):
        text = first.text
        while tokenizer.count(text) <= TOKENS:
            text += f" {next(sentences).text}"
        asked.append({"text": text[: tokenizer(text).ends[TOKENS - 1]], "span": write_spans(first.spans[:1])})
        if len(asked) == VISITORS:
            break
    return asked


def ask(server: Server, question: dict[str, str]) -> Visit:
    visit = Visit()
    with session(server) as socket:
        socket.send(BackMsg(rerun_script={"page_name": "why", "query_string": urlencode(question)}).SerializeToString())
        while True:
            element = ForwardMsg.FromString(socket.recv(timeout=3600)).delta.new_element
            assert element.alert.format != Alert.ERROR, element.alert.body
            visit.places += map(int, re.findall(r"number (\d+) in line", element.alert.body))
            if 'class="kattn-tokens words"' in element.html.body:
                visit.answered = time.monotonic()
                return visit


with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(VISITORS) as pool:
    os.environ["KATTN_HOME"] = home
    asked = questions(kattn.read_corpus(sys.argv[1]))
    with Server(home, "--model", MODEL) as server:
        ask(server, {"text": "부산에 갔다.", "span": "0-2-LC"})
        before = peak = server.process.memory_info().rss
        spent, start, visits = sum(server.process.cpu_times()[:2]), time.monotonic(), []
        while len(visits) < VISITORS or not all(visit.done() for visit in visits):
            if len(visits) < VISITORS:
                visits.append(pool.submit(ask, server, asked[len(visits)]))
            time.sleep(0.1)
            peak = max(peak, server.process.memory_info().rss)
        spent = sum(server.process.cpu_times()[:2]) - spent
    served = sorted(range(VISITORS), key=lambda number: visits[number].result().answered)
    print(f"Memory: {before / 1e9:.2f} GB before, {peak / 1e9:.2f} GB at the peak")
    print(f"Order of service, by order of asking: {served}")
    print(f"Saw their place in the line: {sum(bool(visit.result().places) for visit in visits)} of {VISITORS}")
    print(f"All answered after {time.monotonic() - start:.0f} s; processor time for each, {spent / VISITORS:.1f} s")
