"""Units: which texts are one, and how those with a prefix convert."""

import re
from collections import Counter, defaultdict

from plantwatch.core.tables.words import Names

_UNITS = Names(
    r"(deg(rees?)?)?[cfk] [kmg]?((w|va|var)h?|v|a|pa|hz|j|ohms?)[ag]? m?bar[ag]? psi[ag]? [ckm]?m[23]? "
    r"rpm pct percent ph pp[mb] k?g t l s ms h ntu gpm cfm inh2o mmh2o mmhg nm ft lbs? units? bool none "
    r"hpa degt yr mo dy hr mn [kmgt]i?b sec(ond)?s? min(ute)?s? hours? deg(rees?)? celsius fahrenheit kelvin "
    r"(milli|centi|kilo)?(meter|metre|liter|litre|gram|watt|volt|amp|ampere|pascal)s? "
    r"feet inch(es)? gal(lons?)? miles? knots? unitless counts?"
)
_PREFIXES = {"": 1.0, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3, "K": 1e3}
_PREFIXES |= {"M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40}
MULTIPLES = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "B": 1e9, "Bil": 1e9, "Tri": 1e12}
"""What dashboards write after a large number that has no unit."""
SECONDS = {"ms": 1e-3, "s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "min": 60.0, "mins": 60.0}
SECONDS |= {"minutes": 60.0, "h": 3600.0, "hr": 3600.0, "hour": 3600.0, "hours": 3600.0}
CURRENCIES = "$€£¥₹₩"
_BRACKETED = re.compile(r"(?:\b([kM]?(?:W|VA|var|V)h?) *(?=.[ABC].$))?[(\[]([^()\[\]]{1,24})[)\]]$")


def is_unit(text: str) -> bool:
    text = text.strip("[]() ")
    if len(text) > 24:
        return False
    ratio = re.fullmatch(r"([^\W\d]{1,4}(\^?[23])?(/|$)){2,3}|1/\w{1,3}", text) and "/" in text
    known = all(part in _UNITS for part in re.split("/| per ", text))
    is_money = re.fullmatch(rf"[{CURRENCIES}](/\w{{1,4}})?", text)
    return bool(ratio or is_money) or known or text.startswith(("°", "º", "%", "℃", "µ", "μ"))


def unit_in(name: str) -> str:
    """The unit in "Flow [kg/h]" or "Level (m)", and in "Energy Wh (A)", where the letter is a phase."""
    match = _BRACKETED.search(name[-60:])
    return (match[1] or (match[2].strip() if is_unit(match[2]) else "")) if match else ""


def units_in(names: list[str]) -> list[str]:
    """The same for a row of names. Letters that tell like names apart, as (A) and (B) do, are no units."""
    letters = defaultdict(set)
    for name in names:
        if re.fullmatch(r"[(\[][A-Z][)\]]", name[-3:]):
            letters[name[:-3]].add(name[-2])
    phases = {
        base: own
        for base, own in letters.items()
        if len(own) > 1 and (own >= {"A", "C"} or not all(map(is_unit, own)))
    }
    return ["" if (unit := unit_in(name)) in phases.get(name[:-3], ()) else unit for name in names]


def factor(unit: str, into: str) -> float | None:
    """1000 from kW into W. None if they are not one quantity."""
    if unit == into:
        return 1.0
    if unit in SECONDS and into in SECONDS:
        return SECONDS[unit] / SECONDS[into]
    for prefix, size in _PREFIXES.items():
        base = unit.removeprefix(prefix)
        fits = unit.startswith(prefix) and base and into.endswith(base) and not re.match("m[23²³]", base)
        if fits and (other := _PREFIXES.get(into.removesuffix(base))):
            return size / other
    return None


def common_unit(suffixes: Counter[str], stated: str) -> tuple[str, dict[str, float]]:
    """One unit for numbers with these suffixes ("" for none), and the factor of each suffix that fits it."""
    if len(suffixes) > 1 and suffixes.keys() <= MULTIPLES.keys() and stated not in suffixes.keys() - {""}:
        return stated, MULTIPLES
    usual = suffixes.most_common(1)[0][0]
    unit = stated if not usual or (stated and factor(usual, stated)) else usual
    found = {suffix: factor(suffix, unit) if suffix else 1.0 for suffix in suffixes}
    return unit, {suffix: size for suffix, size in found.items() if size}
