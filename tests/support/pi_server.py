"""A stand-in for PI Web API, written from its reference. It has been compared with no real server."""

import json
import ssl
import threading
import time
from base64 import b64encode
from datetime import datetime
from fnmatch import fnmatch
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.broker import issue
from support.historians import at

LOGIN = ("plant\\ann", "geheim ä")
MOST_VALUES = 150_000


def path_of(name):
    return f"\\\\PI1\\{name}"


def state(name, code, *, is_system=False):
    return {"Name": name, "Value": code, "IsSystem": is_system}


class PiServer(ThreadingHTTPServer):
    """`broken` has the points whose streams fail. `answer` replaces the status and body of every reply."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.points, self.values, self.broken, self.answer, self.delay_s = {}, {}, set(), None, 0
        authority, tls = issue(folder), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "certificate", folder / "key")
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        url = f"https://localhost:{self.server_port}/piwebapi"
        self.settings = {"kind": "pi", "url": url, "username": LOGIN[0], "certificate": authority}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that has timed out is gone."""

    def add(self, name, kind="Float32", **more):
        self.points[name] = {"WebId": name, "Name": name, "Path": path_of(name), "PointType": kind, **more}
        self.values[name] = []

    def record(self, name, seconds, value, **flags):
        stamp = at(seconds).strftime("%Y-%m-%dT%H:%M:%S.%f0Z")
        item = {"Timestamp": stamp, "Value": value, "Good": True, "Questionable": False, "Substituted": False}
        self.values[name].append((seconds, item | flags))

    def items(self, action, asked):
        one = {name: values[0] for name, values in asked.items()}
        if action == "dataservers":
            return [{"WebId": "S1", "Name": "PI1"}]
        if action == "dataservers/S1/points":
            fitting = [
                p for name, p in self.points.items() if fnmatch(name.lower(), one["nameFilter"].lower())
            ]
            return fitting[int(one["startIndex"]) :][: int(one["maxCount"])]
        if action == "points/multiple":
            known = {point["Path"]: {"Object": point} for point in self.points.values()}
            missing = {"Exception": {"StatusCode": 404, "Errors": ["Not found."]}}
            return [{"Identifier": path, **known.get(path, missing)} for path in asked["path"]]
        return [{"WebId": name, "Name": name, **self._stream(action, name, one)} for name in asked["webId"]]

    def _stream(self, action, name, one):
        values = self.values[name]
        errors = [{"FieldName": "Value", "Message": ["[-10401] No Read Access - Secure Object"]}]
        failed = {"Timestamp": "1970-01-01T00:00:00Z", "Value": None, "Good": False, "Errors": errors}
        if action == "streamsets/recordedattime":
            assert one["retrievalMode"] == "AtOrBefore"
            nothing = {
                "Timestamp": one["time"],
                "Value": state("No Data", 248, is_system=True),
                "Good": False,
            }
            earlier = [nothing, *(item for seconds, item in values if seconds <= _seconds(one["time"]))]
            return {"Value": failed if name in self.broken else earlier[-1]}
        assert (action, one["boundaryType"]) == ("streamsets/recorded", "Inside")
        start, end = _seconds(one["startTime"]), _seconds(one["endTime"])
        inside = [item for seconds, item in values if start <= seconds <= end]
        return {"Items": [failed] if name in self.broken else inside[: int(one.get("maxCount", 1000))]}


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        time.sleep(self.server.delay_s)
        status, answer = self.server.answer or self._answer()
        body = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Location", self.path)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass

    def _answer(self):
        url = urlsplit(self.path)
        asked = parse_qs(url.query)
        if self.headers["Authorization"] != f"Basic {b64encode(':'.join(LOGIN).encode()).decode()}":
            return 401, {"Message": "Authorization has been denied for this request."}
        if int(asked.get("maxCount", [0])[0]) * len(asked.get("webId", ())) > MOST_VALUES:
            return 400, {"Errors": ["Parameter 'maxCount' is greater than the maximum allowed."]}
        return 200, {"Items": self.server.items(url.path.removeprefix("/piwebapi/"), asked)}


def _seconds(text):
    return datetime.fromisoformat(text).timestamp()
