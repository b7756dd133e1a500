"""An edge node with a pump, whose payloads come from Eclipse Tahu's encoder."""

import queue
import time
from contextlib import contextmanager

from paho.mqtt import client as paho
from tahutils.tahu import sparkplug_b as tahu
from tahutils.tahu.sparkplug_b_pb2 import Payload

Type = tahu.MetricDataType


def payload(seq, *metrics, **flags):
    """Each metric is a name, an alias, a type and a value. Without a name it has no type, as in DATA."""
    sent = Payload(timestamp=int(time.time() * 1000), seq=seq)
    for name, *rest in metrics:
        tahu.addMetric(sent, name, *rest)
        if name is None:
            sent.metrics[-1].ClearField("datatype")
        for flag, value in flags.items():
            setattr(sent.metrics[-1], flag, value)
    return sent


def node_birth(session=3):
    return payload(0, ("bdSeq", None, Type.Int64, session), ("Outside", 1, Type.Int32, -12))


def pump_birth(seq=1):
    birth = payload(seq, ("Flow/Rate", 2, Type.Float, 2.5), ("Serial", 3, Type.String, "P-17"))
    birth.metrics[0].properties.keys.append("engUnit")
    birth.metrics[0].properties.values.add(type=Type.String, string_value="m³/h")
    tahu.addMetric(tahu.initTemplateMetric(birth, "Motor", 4, "Drive"), "On", None, Type.Boolean, True)
    return birth


def death(session=3):
    sent = payload(None, ("bdSeq", None, Type.Int64, session))
    return sent.SerializeToString()


@contextmanager
def edge(broker):
    """A node that leaves its death with the broker, and is born again when it is asked to."""
    client, subscribed = paho.Client(paho.CallbackAPIVersion.VERSION2), queue.Queue()
    client.commands = []

    def send(kind, sent):
        topic = f"spBv1.0/Site/{kind}/Edge" + "/Pump" * kind.startswith("D")
        return client.publish(topic, sent if isinstance(sent, bytes) else sent.SerializeToString())

    def obey(_client, _data, message):
        client.commands.append((message.topic, Payload.FromString(message.payload)))
        send("NBIRTH", node_birth())
        send("DBIRTH", pump_birth())

    client.send, client.on_message = send, obey
    client.on_subscribe = lambda *_: subscribed.put(True)
    client.will_set("spBv1.0/Site/NDEATH/Edge", death(), qos=1)
    client.connect("127.0.0.1", broker.port)
    client.subscribe([("spBv1.0/+/NCMD/#", 0), ("spBv1.0/+/DCMD/#", 0), ("spBv1.0/STATE/#", 0)])
    client.loop_start()
    subscribed.get(timeout=30)
    yield client
    client.disconnect()
    client.loop_stop()
