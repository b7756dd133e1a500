"""A real mosquitto on a free loopback port."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from paho.mqtt import publish

PATIENCE_S = 180
"""How long a test waits for anything. It only ends a test that has failed, however busy the machine is."""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=PATIENCE_S):
    """The condition's first true result."""
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, "what the test waits for never happened"
        time.sleep(0.02)
    return result


def program(name):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    return found or pytest.skip(f"{name} is not installed")


def issue(folder):
    """Writes a key and a certificate for localhost. Gives their authority, which has no key usage."""
    now, keys = datetime.now(UTC), [ec.generate_private_key(ec.SECP256R1()) for _ in range(2)]
    names = [x509.Name.from_rfc4514_string(name) for name in ("CN=Plant authority", "CN=localhost")]
    extensions = [x509.BasicConstraints(True, None), x509.SubjectAlternativeName([x509.DNSName("localhost")])]
    authority, own = (
        x509.CertificateBuilder(
            names[0],
            name,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(1),
            now + timedelta(1),
        )
        .add_extension(extension, critical=True)
        .sign(keys[0], hashes.SHA256())
        .public_bytes(Encoding.PEM)
        for name, key, extension in zip(names, keys, extensions, strict=True)
    )
    (folder / "certificate").write_bytes(own)
    (folder / "key").write_bytes(keys[1].private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return authority.decode()


class Broker:
    """`port` is open to all. With a `login`, `tls_port` speaks TLS and asks for it."""

    def __init__(self, folder, login=None, extra=()):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        lines = [f"user {getpass.getuser()}", "per_listener_settings true"]
        lines += [f"listener {self.port} 127.0.0.1", "allow_anonymous true", *extra]
        if login:
            self.tls_port = free_port()
            self.certificate = issue(folder)
            subprocess.run([program("mosquitto_passwd"), "-c", "-b", folder / "users", *login], check=True)
            lines += [
                f"listener {self.tls_port} 127.0.0.1",
                f"certfile {folder / 'certificate'}",
                f"keyfile {folder / 'key'}",
                f"password_file {folder / 'users'}",
                "allow_anonymous false",
            ]
        self._config = folder / "mosquitto.conf"
        self._config.write_text("\n".join(lines) + "\n")

    def start(self):
        self.process = subprocess.Popen([program("mosquitto"), "-c", self._config], stderr=subprocess.DEVNULL)
        wait_for(self._listening)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def publish(self, messages, retain=False):
        """Send {topic: payload}. A dict goes as JSON."""
        batch = [(t, json.dumps(p) if isinstance(p, dict) else p, 1, retain) for t, p in messages.items()]
        publish.multiple(batch, "127.0.0.1", self.port)

    def _listening(self):
        assert self.process.poll() is None, "mosquitto did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
