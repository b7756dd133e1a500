"""Every figure of docs/accuracy.md, as Markdown tables.

python -m benchmarks.accuracy [--data FOLDER] [PART ...]

FOLDER holds the public data sets. Without it, only the parts that make their own data are run.
"""

import warnings
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np

from benchmarks import accuracy_field as field
from benchmarks import accuracy_fleet as fleet
from benchmarks import accuracy_origin as origin
from benchmarks import accuracy_plants as plants
from benchmarks import accuracy_public as public
from benchmarks import accuracy_similar as similar
from benchmarks import accuracy_tanks as tanks
from benchmarks import fleet_chillers, fleet_exchangers, fleet_pumps
from benchmarks.accuracy_peers import peers
from plantwatch import InputError, Monitor, UpsetWarning
from plantwatch.core.tables.public import read_public

METHODS = {"default": Monitor, "paper": partial(Monitor, "paper")}

# Each takes one piece out, by setting its rules so that it has no effect.
ABLATIONS = {
    "nothing": {},
    "sudden changes": {"least_strength": np.inf},
    "LOF": {"lof_margin": 1e12},
    "shifts": {"settling_s": 1e12, "creep_s": 1e12},
    "known changes": {"known_changes": 0},
    "following the noise": {"noisy": np.inf},
    "holding": {"least_held": np.inf},
    "margins for slow and smooth tags": {"slow_margin": 0, "slow_event_margin": 0, "smooth_margin": 0},
    "the allowance for drift": {"drift": 0},
    "leaving out upsets": {"upset": np.inf},
    "holding back wild values": {"jump": 1e12},
    "ignoring echoes": {"echo": 1e30},
    "coarse rounding": {"coarse": (np.inf, 0)},
    "curves and steady limits": {"curved": 0, "steady": 0},
}
FIELD = {
    "Waterworks": field.water,
    "Servers": field.servers,
    "Quiet wells": field.quiet_wells,
    "Wells with a fault": field.well_faults,
}


def long_records(data):
    for title, protocol in FIELD.items():
        yield (
            title,
            {method: protocol(new, data.folder) for method, new in ({"default": Monitor} | peers()).items()},
        )
    yield "Waterworks, naming", {"default": field.water_naming(Monitor, data.folder)}


def detection(data):
    makers = METHODS | peers()
    for title, protocol, name in (
        ("Tennessee Eastman, detection", public.tep_detection, "tep"),
        ("SKAB", public.skab, "skab"),
        ("BATADAL", public.batadal, "batadal"),
    ):
        yield title, {method: protocol(new, data(name)) for method, new in makers.items()}


def naming(data):
    for title, protocol, name in (
        ("Tennessee Eastman, naming", public.tep_naming, "tep"),
        ("Tennessee Eastman, unknown against known", public.tep_unknown, "tep"),
        ("Tennessee Eastman, learn once", public.tep_learn_once, "tep"),
        ("SKAB, learn once", public.skab_story, "skab"),
    ):
        yield title, {method: protocol(new, data(name)) for method, new in METHODS.items()}


def origins(data):
    table, shares = origin.confusion(data)
    yield "Origin", table
    yield "Origin, of the events raised", {"default": shares}


def recurrences(data):
    figures = {
        "Waterworks": similar.water(data.folder),
        "Tennessee Eastman": similar.tep(data("tep")),
        "Wells": similar.wells(data.folder),
        "SKAB": similar.skab(data("skab")),
    }
    yield "Finding similar cases", {"found": figures}


def ablation(data):
    def measured():
        water, servers, quiet, faults = (protocol(Monitor, data.folder) for protocol in FIELD.values())
        tep, skab = public.tep_detection(Monitor, data("tep")), public.skab(Monitor, data("skab"))
        town = public.batadal(Monitor, data("batadal"))
        return {
            "water": "{caught}; {false a week:.1f}; {in alarm:.1%}".format_map(water),
            "servers": "{caught}; {false a week:.1f}; {in alarm:.1%}".format_map(servers),
            "quiet wells": "{false a week:.1f}; {in alarm:.1%}".format_map(quiet),
            "well faults": "{caught}; {with no false event before}".format_map(faults),
            "TEP": "{detected:.1%}; {false alarms:.1%}".format_map(tep),
            "SKAB": "{F1:.3f}; {false alarms:.1%}".format_map(skab),
            "BATADAL": "{S:.3f}; {TNR:.3f}".format_map(town),
        }

    def naming_alone():
        once = public.tep_learn_once(Monitor, data("tep"))["named"]
        return field.water_naming(Monitor, data.folder) | {"learned once": once}

    for piece, rules in ABLATIONS.items():
        yield "Without", {piece: without(rules, measured)}
    yield "Naming without", {"signatures": without({"named": 2}, naming_alone)}


def without(rules, measure):
    # Shifts are not in these tables, and would take a second pass over every record.
    with patch.multiple(Monitor, rules=replace(Monitor.rules, **rules), shifts=lambda *_: []):
        return measure()


def two_tanks(_):
    yield "Two tanks, fresh runs", {method: tanks.fresh_runs(new) for method, new in METHODS.items()}
    yield "Two tanks, the story", {"default": tanks.stories(Monitor, 20)}
    yield (
        "Two tanks, other scenarios",
        {method: tanks.other_scenarios(new) for method, new in METHODS.items()},
    )


def made_plants(_):
    yield "Made plants", {plant.__name__: plants.made_plant(Monitor, plant) for plant in plants.PLANTS}
    yield "The alert budget", {f"{rate} a week": plants.budget_kept(rate) for rate in (0.5, 2, 10)}


def fleets(_):
    kinds = {
        "pumps": (partial(fleet.simulated, fleet_pumps.Pump), fleet_pumps.FAULTS, (1, 2, 3)),
        "two tanks": (fleet.tanks, fleet.TANK_FAULTS, (1, 2)),
        "exchangers": (partial(fleet.simulated, fleet_exchangers.Exchanger), fleet_exchangers.FAULTS, (1, 2)),
        "chillers": (partial(fleet.simulated, fleet_chillers.Chiller), fleet_chillers.FAULTS, (1, 2)),
    }
    rows = {
        f"{kind}, fleet {seed}": fleet.named_on_one(cases(seed), faults)
        for kind, (cases, faults, seeds) in kinds.items()
        for seed in seeds
    }
    yield "Named on one plant", rows


def other_wells(data):
    yield "Named on the other wells", {"default": fleet.wells(data.folder)}


OWN_PARTS = {"tanks": two_tanks, "plants": made_plants, "fleets": fleets}
PARTS = {
    "field": long_records,
    "detection": detection,
    "naming": naming,
    "origin": origins,
    "similar": recurrences,
    "wells": other_wells,
    "ablation": ablation,
} | OWN_PARTS


def table(title, rows):
    columns = list(dict.fromkeys(name for figures in rows.values() for name in figures))
    lines = [[title, *columns], ["---"] * (len(columns) + 1)]
    for name, figures in rows.items():
        cells = (figures.get(column) for column in columns)
        lines.append([name, *(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


@click.command(help=__doc__)
@click.option("--data", "folder", type=click.Path(exists=True, file_okay=False))
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(folder, parts):
    if not folder and set(parts) - set(OWN_PARTS):
        raise click.UsageError("These parts need the public data: give its folder with --data.")
    warnings.simplefilter("ignore", UpsetWarning)
    data = cache(partial(read_public, folder=folder))
    data.folder = Path(folder or ".")
    try:
        for part in parts or (PARTS if folder else OWN_PARTS):
            for title, rows in PARTS[part](data):
                click.echo(table(title, rows))
    except InputError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
