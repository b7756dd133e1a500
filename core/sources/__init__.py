"""Where samples come from: simulation, replay, OPC UA and MQTT."""
