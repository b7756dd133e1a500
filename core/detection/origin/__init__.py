"""Where an event comes from: a sensor, the process, a control loop, or tampering."""
