"""Mail and web servers on loopback for the alert tests: servers.py FOLDER PASSWORD

Prints their ports as one line of JSON and serves until standard input closes. FOLDER gets
ca.pem, which signs the servers' certificate, and received.jsonl, with a line for each attempt.
"""

import asyncio
import email
import email.policy
import json
import logging
import socket
import ssl
import subprocess
import sys
import threading
from collections import Counter
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session

FOLDER = Path(sys.argv[1])
PASSWORD = sys.argv[2]
HOST = "127.0.0.1"
attempts: Counter[str] = Counter()


def record(**fields: object) -> None:
    with (FOLDER / "received.jsonl").open("a") as file:
        print(json.dumps(fields), file=file)


def is_first_attempt(key: str) -> bool:
    attempts[key] += 1
    return attempts[key] == 1


def tls_context() -> ssl.SSLContext:
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    for arguments in (
        "-subj /CN=test-ca -keyout ca.key -out ca.pem",
        (
            "-subj /CN=test -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
            f" -addext subjectAltName=IP:{HOST} -addext basicConstraints=CA:FALSE"
        ),
    ):
        command = f"{request} {arguments}".split()
        subprocess.run(command, cwd=FOLDER, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(FOLDER / "server.pem", FOLDER / "server.key")
    return context


class Mailbox:
    """Refuses mail to unknown@ for good, and mail to busy@ the first time."""

    async def handle_DATA(self, _: SMTP, session: Session, envelope: Envelope) -> str:
        content = (envelope.original_content or b"").replace(b"\r\n", b"\n")
        mail = email.message_from_bytes(content, policy=email.policy.default)
        record(
            to=envelope.rcpt_tos,
            headers=dict(mail.items()),
            text=mail.get_content(),
            logged_in=bool(session.authenticated),
        )
        user = envelope.rcpt_tos[0].partition("@")[0]
        if user == "unknown":
            return "550 No such user"
        return "451 Try later" if user == "busy" and is_first_attempt(user) else "250 OK"


def authenticate(
    _server: SMTP, _session: Session, _envelope: Envelope, _mechanism: str, login: LoginPassword
) -> AuthResult:
    if (login.login, login.password) == (b"gate", PASSWORD.encode()):
        return AuthResult(success=True)
    # A careless server's reply, which the client must not repeat.
    reply = f"535 {login.password.decode()} is wrong"
    return AuthResult(success=False, handled=False, message=reply)


class Hook(BaseHTTPRequestHandler):
    """Answers /FIRST/LATER/secret with the status FIRST once, and with LATER from then on."""

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        record(body=body, content_type=self.headers["Content-Type"])
        _, first, later, _ = self.path.split("/")
        self.send_response(int(first if is_first_attempt(self.path) else later))
        self.send_header("Location", "/200/200/elsewhere")
        self.end_headers()

    def do_GET(self) -> None:
        """Answers as S3 does for an empty bucket."""
        body = b"<ListBucketResult></ListBucketResult>" if "list-type=2" in self.path else b""
        self.send_response(200 if body else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the tests' output clean."""


def serve_web(context: ssl.SSLContext | None) -> int:
    server = ThreadingHTTPServer((HOST, 0), Hook)
    if context:
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


async def serve_mail(protocol: partial[SMTP], context: ssl.SSLContext | None = None) -> int:
    listener = socket.create_server((HOST, 0))
    await asyncio.get_running_loop().create_server(protocol, sock=listener, ssl=context)
    return int(listener.getsockname()[1])


async def main() -> None:
    # The tests provoke failed handshakes, which aiosmtpd logs with a traceback.
    logging.getLogger("mail.log").setLevel(logging.CRITICAL)
    context = tls_context()
    (FOLDER / "received.jsonl").touch()
    plain = partial(SMTP, Mailbox(), hostname="test")
    guarded = partial(
        plain,
        tls_context=context,
        require_starttls=True,
        auth_required=True,
        authenticator=authenticate,
    )
    ports = {
        "none": await serve_mail(plain),
        "starttls": await serve_mail(guarded),
        "tls": await serve_mail(plain, context),
        "http": serve_web(None),
        "https": serve_web(context),
    }
    print(json.dumps(ports), flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main())
