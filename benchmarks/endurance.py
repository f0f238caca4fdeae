"""The server alone under long use: waves of ten new visitors, who speak its protocol with no browser.

Usage: `endurance.py DATA [WAVES]`
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from browsing import Server
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from visiting import session, skip_first_launch, summary

import kattn_core as kattn

VISITORS = EACH = 10


def visit(server: Server, texts: list[str]) -> list[float]:
    """The seconds until each sentence's page has been sent whole."""
    seconds = []
    with session(server) as socket:
        for text in texts:
            start, message, tagged = time.perf_counter(), ForwardMsg(), False
            socket.send(BackMsg(rerun_script={"query_string": urlencode({"text": text})}).SerializeToString())
            while not message.HasField("script_finished"):
                message = ForwardMsg.FromString(socket.recv(timeout=180))
                element = message.delta.new_element
                assert element.alert.format != Alert.ERROR, element.alert.body
                tagged = tagged or 'class="kattn-tokens"' in element.html.body
            assert tagged
            seconds.append(time.perf_counter() - start)
    return seconds


with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(VISITORS) as pool:
    os.environ["KATTN_HOME"] = home
    waves = int(sys.argv[2]) if sys.argv[2:] else 16
    texts = [sentence.text for sentence in kattn.read_corpus(sys.argv[1]).select(sample=waves * VISITORS * EACH)]
    skip_first_launch()
    with Server(home) as server:
        visit(server, texts[:1])
        everyone = []
        for wave in range(waves):
            shares = (texts[wave::waves][index::VISITORS] for index in range(VISITORS))
            everyone += [taken for part in pool.map(visit, [server] * VISITORS, shares) for taken in part]
            print(f"After {len(everyone):,} sentences: {server.process.memory_info().rss / 1e9:.2f} GB", flush=True)
        summary("A whole page", everyone)
