"""Receivers of notifications, on loopback."""

import json
import socket
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Event, Thread


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        posted = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.answering.wait()
        status = self.server.status
        if status == 200:
            self.server.received.append(posted)
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class _Smtp(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        recipients = []
        for line in self.rfile:
            if line.upper().startswith(b"RCPT"):
                recipients.append(line.partition(b":")[2].strip().decode())
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                mail = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append((recipients, message_from_bytes(mail, policy=policy.default)))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def _serving(server):
    server.received, server.daemon_threads = [], True
    server.address = f"127.0.0.1:{server.server_address[1]}"
    Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def webhook():
    """Set `status` to make it fail, and clear `answering` to make it hang."""
    with _serving(ThreadingHTTPServer(("127.0.0.1", 0), _Hook)) as server:
        server.status, server.answering = 200, Event()
        server.answering.set()
        try:
            yield server
        finally:
            server.answering.set()


def mail_server():
    return _serving(ThreadingTCPServer(("127.0.0.1", 0), _Smtp))


@contextmanager
def syslog():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(30)
        yield listener
