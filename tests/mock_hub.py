"""A Hugging Face hub on loopback, which serves weights through Xet as the real one does.

It serves `root/models/OWNER/NAME` and `root/datasets/OWNER/NAME`. A repository with "gated" in its name is gated.
"""

import hashlib
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlparse

COMMIT = "a" * 40
_CHUNK, _BLOCK = 1 << 16, 1 << 20


class MockHub(ThreadingHTTPServer):
    """Set `status` to answer everything with it. Clear `flowing` to hold back all of a file but its first block."""

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.address = root, f"http://127.0.0.1:{self.server_port}"
        self.status, self.asked, self.xet_files, self.flowing = None, [], {}, threading.Event()
        self.flowing.set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def environment(self, cache):
        """A user's machine: an empty cache, Xet on, and this hub."""
        return {
            "HF_ENDPOINT": self.address,
            "HF_HOME": str(cache),
            "HF_HUB_CACHE": str(cache / "hub"),
            "HF_HUB_DISABLE_XET": "0",
            "HF_HUB_OFFLINE": "0",
        }

    def handle_error(self, request, client_address):
        """A cancelled download hangs up in mid-answer."""

    def __exit__(self, *_):
        self.flowing.set()
        self.shutdown()
        self.server_close()


def _sha(data):
    return hashlib.sha256(data).hexdigest()


def _packed(block):
    """Xet's uncompressed chunks, each behind a header that gives its size twice."""
    chunks = (block[start : start + _CHUNK] for start in range(0, len(block), _CHUNK))
    return b"".join((b"\0" + len(chunk).to_bytes(3, "little")) * 2 + chunk for chunk in chunks)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        path = unquote(urlparse(self.path).path)
        self.server.asked.append(path)
        if self.server.status:
            return self.answer(self.server.status, {"error": "refused"})
        routes = {
            r".*/xet-read-token/.*": self.token,
            r"/v1/reconstructions?/(\w+)": self.reconstruction,
            r"/block/(\w+)/(\d+)": self.block,
            r"/api/(models|datasets)/([^/]+/[^/]+)(?:/(tree|revision|paths-info)/[^/]+(?:/(.*))?)?": self.listing,
            r"/(datasets/)?([^/]+/[^/]+)/resolve/[^/]+/(.*)": self.file,
        }
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, path):
                return route(*match.groups())
        return self.answer(404)

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass

    def answer(self, status, body=b"", **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (headers | {"Content_Length": len(body)}).items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def token(self):
        expiry = int(time.time()) + 3600
        self.answer(200, {}, X_Xet_Cas_Url=self.server.address, X_Xet_Access_Token="t", X_Xet_Token_Expiration=expiry)

    def reconstruction(self, key):
        data, terms, places = self.server.xet_files[key].read_bytes(), [], {}
        if int(re.search(r"\d+", self.headers.get("Range", "0"))[0]) >= len(data):
            return self.answer(416)
        for number, start in enumerate(range(0, len(data), _BLOCK)):
            block, name = data[start : start + _BLOCK], _sha(f"{key}{number}".encode())
            chunks = {"start": 0, "end": -(-len(block) // _CHUNK)}
            size = {"start": 0, "end": len(_packed(block)) - 1}
            terms.append({"hash": name, "unpacked_length": len(block), "range": chunks})
            places[name] = [{"range": chunks, "url": f"{self.server.address}/block/{key}/{number}", "url_range": size}]
        plan = {"offset_into_first_range": 0, "terms": terms, "fetch_info": places}
        return self.answer(200, plan, Content_Type="application/json")

    def block(self, key, number):
        if int(number):
            self.server.flowing.wait()
        with self.server.xet_files[key].open("rb") as file:
            file.seek(int(number) * _BLOCK)
            self.answer(206, _packed(file.read(_BLOCK)))

    def listing(self, kind, name, call, inside):
        repository = self.server.root / kind / name
        if not repository.is_dir():
            return self.answer(401, {"error": "Invalid username or password."}, X_Error_Code="RepoNotFound")
        if call == "tree":
            if not (folder := repository / (inside or "")).is_dir():
                return self.answer(404, X_Error_Code="EntryNotFound")
            paths = folder.rglob("*") if "recursive=true" in self.path.lower() else folder.iterdir()
        elif call == "paths-info":
            asked = (json.loads(self.body) if self.body.startswith(b"{") else parse_qs(self.body.decode()))["paths"]
            paths = [repository / path for path in ([asked] if isinstance(asked, str) else asked)]
        else:
            return self.answer(200, {"id": name, "sha": COMMIT, "siblings": []})
        entries = [
            {
                "type": "file" if path.is_file() else "directory",
                "path": path.relative_to(repository).as_posix(),
                "size": path.stat().st_size,
                "oid": "b" * 40,
            }
            for path in paths
            if path.exists()
        ]
        return self.answer(200, entries)

    def file(self, is_dataset, name, inside):
        if "gated" in name:
            return self.answer(403, X_Error_Code="GatedRepo", X_Error_Message="Access is restricted.")
        path = self.server.root / ("datasets" if is_dataset else "models") / name / inside
        if not path.is_file():
            return self.answer(404, X_Error_Code="EntryNotFound", X_Repo_Commit=COMMIT)
        key = _sha(data := path.read_bytes())
        headers = {"ETag": f'"{key}"', "X_Repo_Commit": COMMIT}
        if path.suffix in (".safetensors", ".bin"):
            self.server.xet_files[key] = path
            refresh = f"{self.server.address}/api/models/{name}/xet-read-token/{COMMIT}"
            headers |= {"X_Xet_Hash": key, "X_Xet_Refresh_Route": refresh}
        return self.answer(200, data, **headers)
