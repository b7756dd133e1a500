import pytest

from plantwatch.core.service.plants.techniques import current_technique

NOW = "T1692.002 Unauthorized Message: Reporting Message (formerly T0856)"


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("T0856 Spoof Reporting Message", NOW),
        ("t0856, T0832", f"{NOW}, T0832"),
        (NOW, NOW),
        ("T08560", "T08560"),
    ],
)
def test_a_stored_id_that_was_renumbered_is_shown_with_its_new_one(stored, shown):
    assert current_technique(stored) == shown
