"""Imported by the process that forks the victims of benchmarks/crashes.py, and by no other.

It runs a plant once, so that no victim spends its short life on imports and on filling caches.
"""

import gc
import time
from contextlib import closing
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.crash_victim import OPEN_SOURCE, Source, add_pumps
from plantwatch.core.service.service import Service
from plantwatch.core.service.workspace import Workspace

with TemporaryDirectory() as folder, Workspace(folder) as workspace:
    add_pumps(workspace)
    for first_row in (0, 100):  # the second goes on from the first
        with (
            patch(OPEN_SOURCE, partial(Source, dict, first_row)),
            closing(Service(workspace, with_demos=False)) as service,
        ):
            service.monitoring.refresh()
            time.sleep(0.1)
gc.freeze()  # or each victim's collector would copy all these pages
