"""As much of Cloud Storage's JSON API as gcsfs needs, for one bucket, named "bucket"."""

import contextlib
import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@contextlib.contextmanager
def serve():
    """Yields the address and the objects. An object appears only once its upload is complete."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.objects, server.uploads, server.numbers = {}, {}, itertools.count()
    server.address = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server.address, server.objects
    finally:
        server.shutdown()
        server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        url, objects = urlsplit(self.path), self.server.objects
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "upload_id" in query:
            return self.go_on_uploading(query["upload_id"], body)
        match = re.fullmatch(r"(/upload|/download)?/storage/v1/b/bucket(/o/?)?(.*)", url.path)
        name = match and unquote(match[3])
        if not match or (name and name not in objects):
            return self.reply({"error": {"code": 404, "message": "Not Found"}}, 404)
        if match[1] == "/upload":
            return self.begin_upload(query, body)
        if not name:
            return self.reply(self.listing(query) if match[2] else {"name": "bucket"})
        if self.command == "DELETE":
            del objects[name]
            return self.reply(b"", 204)
        if not match[1]:
            return self.reply(self.described(name))
        first, last = re.fullmatch(
            r"bytes=(\d+)-(\d*)", self.headers["Range"] or "bytes=0-"
        ).groups()
        self.reply(objects[name][int(first) : int(last) + 1 if last else None])

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def begin_upload(self, query, body):
        if query["uploadType"] == "multipart":
            _, facts, content, _ = body.split(b"--==0==")
            name = json.loads(facts.partition(b"\n\n")[2])["name"]
            self.server.objects[name] = content.partition(b"\n\n")[2][:-1]
            return self.reply(self.described(name))
        number = str(next(self.server.numbers))
        self.server.uploads[number] = json.loads(body)["name"], bytearray()
        self.reply(b"", Location=f"{self.server.address}/upload?upload_id={number}")

    def go_on_uploading(self, number, body):
        name, content = self.server.uploads[number]
        content += body
        if self.headers["Content-Range"].endswith("*"):
            return self.reply(b"", 308, Range=f"bytes=0-{len(content) - 1}")
        self.server.objects[name] = bytes(content)
        self.reply(self.described(name))

    def listing(self, query):
        prefix = query.get("prefix", "")
        rests = [
            n.removeprefix(prefix) for n in sorted(self.server.objects) if n.startswith(prefix)
        ]
        nested = [rest for rest in rests if "/" in rest and query.get("delimiter")]
        return {
            "kind": "storage#objects",
            "items": [self.described(prefix + rest) for rest in rests if rest not in nested],
            "prefixes": sorted({f"{prefix}{rest.partition('/')[0]}/" for rest in nested}),
        }

    def described(self, name):
        size, moment = str(len(self.server.objects.get(name, b""))), "2027-01-01T00:00:00.000Z"
        times = {"updated": moment, "timeCreated": moment}
        return {"kind": "storage#object", "bucket": "bucket", "name": name, "size": size, **times}

    def reply(self, content, status=200, **headers):
        if not isinstance(content, bytes):
            content, headers["Content-Type"] = json.dumps(content).encode(), "application/json"
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(content)
