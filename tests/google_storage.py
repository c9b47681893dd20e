"""As much of Google Cloud Storage's XML API as Tablegate uses, in memory: google_storage.py PORT.

Every bucket exists. The one named `careless` ignores the precondition of a write.
"""

import datetime
import email.utils
import itertools
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

PAGE = 100


class Stored(NamedTuple):
    content: bytes
    generation: int
    time: datetime.datetime

    @property
    def e_tag(self) -> str:
        return f'"{self.generation}"'


objects: dict[tuple[str, str], Stored] = {}
uploads: dict[str, dict[int, bytes]] = {}
numbers, lock = itertools.count(1), threading.Lock()


def element(name: str, *children: str, **texts: object) -> str:
    leaves = (f"<{key}>{escape(str(text))}</{key}>" for key, text in texts.items())
    return f"<{name}>{''.join([*leaves, *children])}</{name}>"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: Any, **__: Any) -> None:
        pass

    def serve(self) -> None:
        url = urlsplit(self.path)
        self.bucket, _, self.key = unquote(url.path[1:]).partition("/")
        self.query = dict(parse_qsl(url.query, keep_blank_values=True))
        length = int(self.headers.get("content-length", 0))
        self.body = self.rfile.read(length)
        # A client that is killed sends only part of its request.
        if len(self.body) < length:
            return
        self.extra: dict[str, str] = {}
        with lock:
            status, content = self.answer()
        self.send_response(status)
        for name, value in (self.extra | {"content-length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def answer(self) -> tuple[int, bytes]:
        found = objects.get((self.bucket, self.key))
        if not self.key:
            return 200, self.listing().encode()
        if self.query.keys() & {"uploads", "uploadId"}:
            return 200, self.multipart().encode()
        if self.command == "PUT":
            wanted = self.headers.get("x-goog-if-generation-match")
            if (
                wanted
                and int(wanted) != (found.generation if found else 0)
                and self.bucket != "careless"
            ):
                return 412, element("Error", Code="PreconditionFailed").encode()
            self.store(self.body)
            return 200, b""
        if not found:
            return 404, element("Error", Code="NoSuchKey").encode()
        if self.command == "DELETE":
            del objects[self.bucket, self.key]
            return 204, b""
        return self.content(found)

    def store(self, content: bytes) -> Stored:
        stored = Stored(content, next(numbers), datetime.datetime.now(datetime.UTC))
        objects[self.bucket, self.key] = stored
        self.extra |= {"etag": stored.e_tag, "x-goog-generation": str(stored.generation)}
        return stored

    def content(self, found: Stored) -> tuple[int, bytes]:
        if self.headers.get("if-match", found.e_tag) != found.e_tag:
            return 412, b""
        self.extra |= {
            "etag": found.e_tag,
            "last-modified": email.utils.format_datetime(found.time),
        }
        if "range" not in self.headers:
            return 200, found.content
        first, last = self.headers["range"].removeprefix("bytes=").split("-")
        size = len(found.content)
        start = int(first) if first else max(0, size - int(last))
        end = min(size, int(last) + 1) if first and last else size
        self.extra["content-range"] = f"bytes {start}-{end - 1}/{size}"
        return 206, found.content[start:end]

    def multipart(self) -> str:
        upload = self.query.get("uploadId") or str(next(numbers))
        parts = uploads.setdefault(upload, {})
        if self.command == "PUT":
            parts[int(self.query["partNumber"])] = self.body
            self.extra["etag"] = '"part"'
        elif self.command == "POST" and "uploadId" in self.query:
            stored = self.store(b"".join(parts[number] for number in sorted(parts)))
            return element("CompleteMultipartUploadResult", ETag=stored.e_tag)
        return element("InitiateMultipartUploadResult", UploadId=upload)

    def listing(self) -> str:
        prefix = self.query.get("prefix", "")
        after = self.query.get("continuation-token") or self.query.get("start-after", "")
        entries = {}
        for (bucket, key), it in objects.items():
            if bucket == self.bucket and key.startswith(prefix):
                name, slash, _ = key.removeprefix(prefix).partition("/")
                if slash and "delimiter" in self.query:
                    entries[prefix + name + "/"] = element(
                        "CommonPrefixes", Prefix=prefix + name + "/"
                    )
                else:
                    entries[key] = element(
                        "Contents",
                        Key=key,
                        Size=len(it.content),
                        ETag=it.e_tag,
                        LastModified=it.time.isoformat(),
                    )
        keys = sorted(key for key in entries if key > after)
        more = {"NextContinuationToken": keys[PAGE - 1]} if len(keys) > PAGE else {}
        # The client wants the elements of one name to stand together.
        return element("ListBucketResult", *sorted(entries[key] for key in keys[:PAGE]), **more)


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
