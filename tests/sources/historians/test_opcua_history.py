from math import nan

from asyncua import ua

from plantwatch.core.sources.historians.base import opened
from plantwatch.core.sources.live import probe
from plantwatch.core.sources.settings import connection
from support.historians import T0, at, fetched, same
from support.opcua_server import LOGIN, OpcUaServer, address


def test_history_is_read_through_continuation_points_and_a_node_without_any_is_named():
    with OpcUaServer() as server:
        storage = server.server.iserver.history_manager.storage
        storage.max_history_data_response_size = 7
        flows = [(n, n, "UncertainLastUsableValue" if n == 3 else "Good") for n in range(30)]
        for name, values in {"Flow": flows, "Level": [(-2e6, 6, "Good"), (-1e6, 7, "Good")]}.items():
            node = server.server.get_node(ua.NodeId(name, server.index))
            server.run(node.write_attribute(ua.AttributeIds.Historizing, ua.DataValue.from_python(True)))
            server.run(storage.new_historized_node(node.nodeid, None))
            for second, value, status in values:
                code = ua.StatusCode(getattr(ua.StatusCodes, status))
                data = ua.DataValue(ua.Variant.double(float(value)), code, SourceTimestamp=at(T0 + second))
                server.run(storage.save_node_value(node.nodeid, data))
        settings = {"kind": "opcua", "url": server.url, "history": True, "username": LOGIN[0]}
        settings["certificate"] = probe(settings, {}).certificate.pem
        addresses = [address(name) for name in ("Flow", "Level", "Running")]
        block = fetched(settings, addresses, T0, T0 + 99, password=LOGIN[1])
        same(block, [[n, nan if n == 3 else n, 7, nan] for n in range(30)])
        with opened(connection(settings, {"password": LOGIN[1]})) as historian:
            historian.between(addresses, T0, T0 + 1)
        assert historian.problems == {address("Running"): "BadHistoryOperationUnsupported"}
