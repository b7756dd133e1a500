from plantwatch.core.service.plants import demos
from plantwatch.core.service.plants.plants import all_plants
from support.plants import add_pump, pump_rows


def test_a_plant_that_has_a_demos_name_keeps_it(workspace):
    add_pump(workspace, pump_rows(10), "Two tanks")
    demos.add_once(workspace)
    assert [(plant.name, plant.demo) for plant in all_plants(workspace)][:2] == [
        ("Two tanks", None),
        ("Two tanks (2)", "two-tank"),
    ]
