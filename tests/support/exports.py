"""Files as an engineer brings them, and their way into a workspace."""

import io

import numpy as np
import pandas as pd

from plantwatch.core.service.transfer import file_imports, uploads
from plantwatch.core.store.schema import Job
from support.plants import run_jobs


def rig_export(start, seed, rows=1100, closed=(570, 900)):
    """A run in the layout of the SKAB pump rig: temperatures wander, and a valve is shut in `closed`."""
    random = np.random.default_rng(seed)
    shut = np.zeros(rows)
    shut[slice(*closed)] = 1

    def noise(spread):
        return random.normal(0, spread, rows)

    columns = {
        "datetime": pd.date_range(start, periods=rows, freq="s"),
        "Accelerometer1RMS": 0.027 + noise(0.0003),
        "Accelerometer2RMS": 0.04 + noise(0.0008),
        "Current": 1 + noise(0.25),
        "Pressure": 0.055 + 0.328 * np.round(noise(0.8)),
        "Temperature": 75 - seed - np.linspace(0, 1.5, rows) + noise(0.08),
        "Thermocouple": 25.8 - 0.1 * seed - np.linspace(0, 0.15, rows) + noise(0.005),
        "Voltage": 230 + noise(10),
        "Volume Flow RateRMS": 32 - 3 * shut + noise(0.4),
        "anomaly": shut,
        "changepoint": np.abs(np.diff(shut, prepend=0)),
    }
    return pd.DataFrame(columns).to_csv(sep=";", index=False, float_format="%.6g").encode()


def upload(workspace, files):
    """Sends files, given by name, as a browser does. Gives the upload's key."""
    key = uploads.announce(workspace, [{"name": name, "size": len(data)} for name, data in files.items()])
    for number, data in enumerate(files.values()):
        for offset in range(0, len(data), uploads.PIECE_BYTES):
            piece = io.BytesIO(data[offset : offset + uploads.PIECE_BYTES])
            uploads.receive(workspace, key, number, offset, piece)
    return key


def previewed(workspace, files, plant_id=None, **options):
    job_id = file_imports.start_preview(workspace, "test", upload(workspace, files), plant_id, options)
    run_jobs(workspace)
    return workspace.store.get(Job, job_id)


def imported(workspace, files, plant_id=None, name="Rig", **options):
    """Gives the ids of the plant and the recording."""
    file_imports.start_import(workspace, "test", previewed(workspace, files, plant_id, **options).id, name)
    (job,) = run_jobs(workspace)
    assert job.error is None
    return job.result["plant_id"], job.result["recording_id"]
