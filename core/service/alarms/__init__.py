"""Alarms, their journal, and the notifications that they send.

`event_conditions` and `losses` say what is wrong, `annunciator` turns that into changes of state, and
`outbox` sends them on, all in memory. `alarms` runs these and stores what they did in the `journal`.
"""
