"""A real asyncua server on a free loopback port."""

import asyncio
import threading
from contextlib import contextmanager

from asyncua import Server, ua
from asyncua.crypto.permission_rules import User, UserRole

from plantwatch.core.sources.certificates import new_identity
from support.broker import free_port

NAMESPACE = "urn:test:plant;1"
LOGIN = ("operator", "s3cret/p@ss#word")


def address(name):
    return f"nsu=urn:test:plant%3B1;s={name}"


class OpcUaServer:
    """Has the folder Plant with Level (in m), Flow, Running, Recipe (text) and Profile (an array).

    `logins` lists each user name and password that reached it.
    """

    def __init__(self, port=None, encrypted=True, other_namespaces=()):
        self.port = port or free_port()
        self.url = f"opc.tcp://127.0.0.1:{self.port}"
        self.logins = []
        self.certificate = ""
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.run(self._build(encrypted, other_namespaces))

    async def _build(self, encrypted, other_namespaces):
        self.server = server = Server(user_manager=self)
        await server.init()
        server.set_endpoint(self.url)
        policies = [ua.SecurityPolicyType.NoSecurity]
        if encrypted:
            self.certificate, key = new_identity("Test server", server.get_application_uri())
            await server.load_certificate(self.certificate.encode(), "pem")
            await server.load_private_key(key.encode(), format="pem")
            policies.append(ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt)
        server.set_security_policy(policies)
        for uri in (*other_namespaces, NAMESPACE):
            self.index = await server.register_namespace(uri)
        self._folder = await server.nodes.objects.add_folder_with_id(
            ua.NodeId("Plant", self.index), ua.QualifiedName("Plant")
        )
        values = {"Level": 0.5, "Flow": 2.0, "Running": True, "Recipe": "lager", "Profile": [1.0, 2.0]}
        level, *_ = [await self._add(name, value) for name, value in values.items()]
        unit = ua.EUInformation(DisplayName=ua.LocalizedText("m"))
        await level.add_property_with_id(
            ua.NodeId("Level.unit", self.index),
            ua.QualifiedName("EngineeringUnits"),
            ua.Variant.from_python(unit),
        )

    async def _add(self, name, value):
        return await self._folder.add_variable_with_id(
            ua.NodeId(name, self.index), ua.QualifiedName(name), ua.Variant.from_python(value)
        )

    async def _stop(self):
        await self.server.stop()
        left = asyncio.all_tasks() - {asyncio.current_task()}
        for task in left:
            task.cancel()
        await asyncio.gather(*left, return_exceptions=True)

    def get_user(self, iserver, username=None, password=None, certificate=None):
        if username:
            self.logins.append((username, password))
        return User(UserRole.User) if not username or (username, password) == LOGIN else None

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)

    def add(self, name, value):
        self.run(self._add(name, value))

    def write(self, name, value, status="Good", stamp=None):
        code = ua.StatusCode(getattr(ua.StatusCodes, status))
        data = ua.DataValue(ua.Variant.from_python(value), code, SourceTimestamp=stamp)
        self.run(self.server.write_attribute_value(ua.NodeId(name, self.index), data))

    def set_state(self, state):
        node = self.server.get_node(ua.NodeIds.Server_ServerStatus_State)
        self.run(node.write_data_value(ua.DataValue(ua.Variant.int32(state))))

    @contextmanager
    def hung(self):
        """Its sockets stay open and nothing answers, as with a pulled cable."""
        stopped, released = threading.Event(), threading.Event()
        self._loop.call_soon_threadsafe(lambda: (stopped.set(), released.wait()))
        stopped.wait()
        try:
            yield
        finally:
            released.set()

    def __enter__(self):
        self.run(self.server.start())
        return self

    def __exit__(self, *_):
        self.run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
