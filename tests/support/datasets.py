"""Made-up numbers, laid out as the publishers of the public data sets ship theirs."""

import shutil

import numpy as np
import pandas as pd

SKAB_TAGS = [
    *("Accelerometer1RMS", "Accelerometer2RMS", "Current", "Pressure"),
    *("Temperature", "Thermocouple", "Voltage", "Volume Flow RateRMS"),
]


def write_tep(folder):
    """300 normal rows and 200 of fault 1 for training, and a test run of fault 1."""
    random = np.random.default_rng(0)
    folder.mkdir()
    np.savetxt(folder / "d00.dat", random.normal(size=(52, 300)))
    np.savetxt(folder / "d01.dat", random.normal(size=(200, 52)) + 6)
    np.savetxt(folder / "d01_te.dat", random.normal(size=(260, 52)) + 6 * (np.arange(260) >= 160)[:, None])
    return folder


def write_skab(folder):
    """One run of 600 rows, whose last 100 are an anomaly."""
    times = pd.date_range("2020-03-09", periods=600, freq="s", name="datetime")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 8)), times, SKAB_TAGS)
    (folder / "valve1").mkdir(parents=True)
    frame.assign(anomaly=1.0 * (np.arange(600) >= 500)).to_csv(folder / "valve1" / "1.csv", sep=";")
    return folder


def zipped(folder):
    shutil.make_archive(str(folder), "zip", folder.parent, folder.name)
    return folder.with_suffix(".zip")
