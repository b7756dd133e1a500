import pandas as pd
import pytest
from click.testing import CliRunner

from plantwatch import InputError
from plantwatch.core.commands.loops import command
from plantwatch.core.loops.naming import LoopTags, find_loops
from plantwatch.core.simulators.pid_loop import PidLoop, run_loops


@pytest.mark.parametrize(
    ("tags", "loop"),
    [
        (
            ["A.FIC1.MV", "A.FIC1.PV", "A.FIC1.SV", "A.FIC1.MODE"],
            ("A.FIC1", "A.FIC1.PV", "A.FIC1.MV", "A.FIC1.SV"),
        ),
        (["lic_2_pv", "lic_2_op", "TI3.PV"], ("lic_2", "lic_2_pv", "lic_2_op")),
        (["F1/PID1/PV.CV", "F1/PID1/OUT.CV"], ("F1/PID1", "F1/PID1/PV.CV", "F1/PID1/OUT.CV")),
        (["T7.PV (°C)", "T7.CV [%]"], ("T7", "T7.PV (°C)", "T7.CV [%]")),
        (["SP", "PV", "MV", "OP"], ("PV", "PV", "OP", "SP")),
    ],
)
def test_loops_are_found_by_their_endings(tags, loop):
    assert find_loops(tags) == [LoopTags(*loop)]


def test_endings_inside_words_and_unpaired_tags_make_no_loop():
    assert find_loops(["STOP", "STPV", "A.PV", "B.OP"]) == []


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    well, sticky = run_loops([PidLoop(), PidLoop(stick_band=3, slip=0.6)])
    frame = pd.concat([well.add_prefix("FIC1."), sticky.add_prefix("FIC2.")], axis=1)
    path = tmp_path_factory.mktemp("loops") / "export.csv"
    frame.set_axis(pd.date_range("2024-01-01", periods=len(frame), freq="10s", name="time")).to_csv(path)
    return path


def run(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).output


def test_loops_are_listed_and_written_worst_first(export, tmp_path):
    printed = run(export, "--output", tmp_path / "loops.csv")
    assert printed.index("1. FIC2: stiction") < printed.index("2. FIC1: healthy")
    written = pd.read_csv(tmp_path / "loops.csv")
    assert written[["loop", "sp", "verdict"]].to_numpy().tolist() == [
        ["FIC2", "FIC2.sp", "stiction"],
        ["FIC1", "FIC1.sp", "healthy"],
    ]
    assert written["harris"].between(0, 1).all()


def test_named_loops_replace_those_found(export):
    printed = run(export, "--pv", "FIC1.pv", "--op", "FIC1.op")
    assert "1. FIC1.pv: healthy" in printed
    assert "FIC2" not in printed


def test_bad_requests_name_their_cause(export, tmp_path):
    with pytest.raises(InputError, match="one --op for each --pv"):
        run(export, "--pv", "FIC1.pv")
    with pytest.raises(InputError, match="no tag 'FV9'"):
        run(export, "--pv", "FIC1.pv", "--op", "FV9")
    (tmp_path / "plain.csv").write_text("flow,level\n1.5,2.5\n1.2,2.1\n1.4,2.7\n")
    with pytest.raises(InputError, match="--pv and --op"):
        run(tmp_path / "plain.csv")
