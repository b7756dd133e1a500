import pytest

from plantwatch.app import create_app
from support.live import live_service


class Program:
    """Uses the API as another program would, and gives the JSON of answers that have the expected status."""

    def __init__(self, service):
        self.service, self.server = service, create_app(service).server
        self.client = self.server.test_client()

    def send(self, method, path, status=200, token=None, headers=(), **options):
        headers = dict(headers) | ({"Authorization": f"Bearer {token}"} if token else {})
        answer = self.client.open(f"/api/v1{path}", method=method, headers=headers, **options)
        assert (answer.status_code, answer.mimetype) == (status, "application/json"), answer.text
        return answer.json

    def get(self, path, status=200, **options):
        return self.send("GET", path, status, **options)

    def post(self, path, body, status=200, **options):
        return self.send("POST", path, status, json=body, **options)


@pytest.fixture
def api(workspace):
    with live_service(workspace) as service:
        yield Program(service)
