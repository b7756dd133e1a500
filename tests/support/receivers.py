"""Receivers of notifications, on loopback."""

import json
import socket
import ssl
import subprocess
from base64 import b64decode
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer
from threading import Event, Thread

from support.broker import free_port, issue, program, wait_for


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        posted = self.rfile.read(int(self.headers["Content-Length"]))
        posted = json.loads(posted) if "json" in self.headers["Content-Type"] else posted.decode()
        self.server.asked += 1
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
        while line := self.rfile.readline():
            if line.upper().startswith(b"EHLO"):
                self.wfile.write(b"250-hello\r\n250-STARTTLS\r\n250-AUTH PLAIN\r\n")
            if line.upper().startswith(b"STARTTLS"):
                self.wfile.write(b"220 go on\r\n")
                self.request = self.server.tls.wrap_socket(self.request, server_side=True)
                self.setup()
                continue
            if line.upper().startswith(b"AUTH"):
                self.server.logins.append(
                    (b64decode(line.split()[2]), isinstance(self.request, ssl.SSLSocket))
                )
                self.wfile.write(b"235 welcome\r\n")
                continue
            if line.upper().startswith(b"RCPT"):
                recipients.append(line.partition(b":")[2].strip().decode())
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                mail = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append((recipients, message_from_bytes(mail, policy=policy.default)))
                self.server.answering.wait()
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


@contextmanager
def _serving(server, tls=None):
    """Clear `answering` to make it hang."""
    server.received, server.daemon_threads, server.answering = [], True, Event()
    server.answering.set()
    server.port = server.server_address[1]
    server.address = f"127.0.0.1:{server.port}"
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()


def webhook(tls=None):
    """Set `status` to make it fail."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Hook)
    server.status, server.asked = 200, 0
    return _serving(server, tls)


def mail_server(tls=None, *, starttls=False):
    server = ThreadingTCPServer(("127.0.0.1", 0), _Smtp)
    server.tls, server.logins = tls, []
    return _serving(server, None if starttls else tls)


class _Stream(StreamRequestHandler):
    def handle(self):
        self.server.received.append(self.rfile.read())


def tls_listener(tls):
    return _serving(ThreadingTCPServer(("127.0.0.1", 0), _Stream), tls)


def server_tls(folder):
    """For localhost. Its authority's certificate is left in the folder, as "authority"."""
    (folder / "authority").write_text(issue(folder))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "certificate", folder / "key")
    return context


@contextmanager
def rsyslog(folder):
    """Gives its port, for UDP and TCP, and a function for what it has logged, as its own parsers read it."""
    port, log = free_port(), folder / "log"
    (folder / "rules").write_text("version=2\nrule=:%cef:cef%\n")
    (folder / "conf").write_text(
        f"""global(workDirectory="{folder}")
        module(load="imudp")
        input(type="imudp" address="127.0.0.1" port="{port}" ruleset="kept")
        module(load="imtcp")
        input(type="imtcp" address="127.0.0.1" port="{port}" ruleset="kept")
        module(load="mmpstrucdata")
        module(load="mmnormalize")
        template(name="line" type="string" string="%jsonmesg%\\n")
        ruleset(name="kept") {{
            action(type="mmpstrucdata")
            action(type="mmnormalize" rulebase="{folder}/rules")
            action(type="omfile" file="{log}" template="line")
        }}"""
    )

    def lines():
        return [json.loads(line) for line in log.read_bytes().split(b"\n")[:-1]] if log.exists() else []

    with subprocess.Popen([program("rsyslogd"), "-n", "-f", folder / "conf", "-i", folder / "pid"]) as server:
        try:
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                wait_for(lambda: probe.sendto(b"<14>- probe", ("127.0.0.1", port)) and lines())
            yield port, lambda: [line for line in lines() if not line["msg"].endswith("probe")]
        finally:
            server.terminate()


@contextmanager
def syslog():
    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(30)
        yield listener


def deliver(service):
    service.alarms.sync()
    service.outbox.dispatch()
    service.outbox.wait(30)
    service.alarms.sync()
