"""The vocabulary of plant exports: what columns are called, and what words in cells mean."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=2**16)
def plain(text: str) -> str:
    """Lower case, without accents, spaces and punctuation."""
    bare = "".join(letter for letter in unicodedata.normalize("NFKD", text) if letter.isalnum())
    return unicodedata.normalize("NFC", bare).casefold()


def tidy(name: str) -> str:
    """One spelling for a name, whatever spaces, control characters or loose accents it came with."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f\u200b\ufeff]", " ", unicodedata.normalize("NFC", name)).split())


class Names:
    """A set of names, as patterns for their plain forms. A remark in brackets is ignored."""

    def __init__(self, patterns: str, exactly: str | None = None) -> None:
        self._exactly = exactly
        self._pattern = re.compile("|".join(patterns.split()))

    def __contains__(self, name: str) -> bool:
        bare = plain(re.sub(r"(?<=.)[(\[].*", "", name[:200]))
        return name == self._exactly or bool(self._pattern.fullmatch(bare))


TIME = Names(
    "(local|utc|source|server|event|sample|log|unix|epoch|elapsed|rel|relative|iptrend|e3)?"
    "(date|time|datetime|dateandtime|timestamp|tstamp|datetimestamp|ts|epoch)"
    "(utc|local|string|s|sec|ms|min|h)? "
    "t stamp unix utc elapsed seconds secs? minutes hours zeit(stempel|punkt)? uhrzeit datum(uhr)?(zeit)? "
    "heure dateheure horodatage temps fecha(hora)? hora tiempo data(hora|ora) tijd czas tid "
    "hhmm(ss)? время дата 时间 日期 時間 時刻 日時 日付 시간",
    exactly="X_Value",  # "x Value" is the value of x
)
ZONE = Names(
    "(data|logger|site)?timezone(name|id|code|offset|abbreviation)? tz(name|id|cd|offset) zeitzone "
    "fuseauhoraire zonahoraria (utc|gmt)offset(h|hours|min|minutes|s|seconds)? offset(from|to)?(utc|gmt) 时区"
)
MAYBE_ZONE = Names("zone offset tz")
"""These may as well be tags."""
MILLISECONDS = Names("millitm ms msec millis(ec|econds?)?")
CALENDAR = [
    Names(names)
    for names in (
        "year yyyy yy yr jahr",
        "month mo monat",
        "day dd dy",
        "hour hh hr",
        "minute min mn",
        "second sec ss",
    )
]
DAY_OF_YEAR = Names("doy dayofyear yearday yday jday julianday")
TAG = Names(
    "(tag|var|variable|point|item|signal|sensor|channel|parameter|metric|node|register|series|pen|attribute)"
    "(name|id|path|no|number|index|key)? name path address addr id key field topic pipoint datapoint "
    "measurement historytag messstelle kanal bezeichnung nom nombre 位号 变量名"
)
OWNER = Names(
    "(machine|device|entity|asset|equipment|turbine|inverter|meter|station|site|plant|host|slave|logger|"
    "datasetwriter|maschine|anlage|gerat)(id|name|no|nr|number|key)? serial(no|nr|number)? "
    "deveui imei mac(address)? tags location(id|name)? sensor(id|no|nr|number) "
    "(unit|pump|motor|line|tank|well|room)(id|name|no|nr|number)"
)
"""Whose value a row or a message holds."""
NUMBERED = Names(r"\w*(id|key|no|nr|number|address|addr|index) register channel machine device slave station")
"""Under these, a whole number is a name and no measurement."""
VALUE = Names(
    "(var|tag|v|int|float|real|double|num|numeric|string|bool|iptrend|raw|sample|point)?val(ue)?y? "
    "v reading (mess|ist)?wert valeur valore? waarde значение 值 数值 値"
)
STATE = Names("state")
"""The values, where no column is called so."""
QUALITY = Names(
    r"(opc|data|tag|value|iptrend)?q(uality|ual|status|level)?(code|detail|flag)? "
    r"status(code|flags?)? sts\d* "
    "validity valid (is)?good questionable dataintegrity confidence qualitat qualite calidad 质量"
)
UNIT = Names(
    "(eng|engineering|y)?units?(label|ofmeasure(ment)?)? eu uom einheit(en)? unites? unidad(es)? 单位 単位"
)
DESCRIPTION = Names("(tag)?(desc|descr|description|descriptor|comment) beschreibung kommentar 描述")
NAME_ROW = Names("tags? tagnames? tagno pointnames? 位号")
ROW_NUMBER = Names(
    r"(row|record|entry|rec|sample|obs|observation|seq|sequence|line|scan|o)?"
    r"(id|idx|index|no|nr|num|number)? unnamed\d* n i udi sn indexlevel\d lfdnr 序号"
)
LABEL = Names(
    r"(is|true|y)?(label|anomaly|anomalous|attack|fault|failure|class|outlier)s?"
    r"(label|lable|flag|type|name|number|id|class|p\d)? attflag normalattack groundtruth truth target "
    "changepoint scenario simulationrun machine(status|failure)"
)
EVENT = Names("(is|has)?(event|incident|abnormal(ity)?|upset|intrusion|contamination)s?(flag|label)?")
"""Labels too, where they only say yes or no."""
PERIOD = Names("delta[xt] dt (sample|sampling|scan|log|logging)(interval|period) interval timestep")
SUMMARY = Names(
    "(grand|sub)?totals? sum summe gesamt avg average mean mittelwert min(imum)? max(imum)? "
    "count stdd?ev 合计"
)
GOOD = Names(r"good\w* ok(ay)? gut valid normal bon(ne)? bueno g 192")
BAD = Names(
    r"bad\w* uncertain\w* doubtful suspect questionable invalid nan null none nil na nd undefined error err "
    r"iotimeout unavailable nodata noresult nosample shutdown scanoff intfshut ptcreated calcfailed "
    r"calcoff commfail configure notconnect(ed)? outofserv(ice)? (over|under)(range|flow)? over burnout "
    r"failed stale \d*nogooddata\w* div0 ref inf infinity schlecht"
)

_STATES = {
    0.0: "off false no stop stopped closed close shut inactive disabled idle low manual man normal ok "
    "notrunning aus zu falsch nein arret ferme faux parado cerrado falso",
    1.0: "on true yes run running start started open opened active enabled high auto automatic aut alarm "
    "ein an auf offen wahr ja marche ouvert vrai marcha abierto verdadero",
    2.0: "cascade cas",
    0.5: "travel traveling travelling transit transition moving opening closing starting stopping",
    -1.0: "trip tripped fault faulted",
}
STATES = {word: number for number, words in _STATES.items() for word in words.split()}
"""The same word is the same number in every file, so that a model fits the next export too."""


UA_UNCERTAIN = 2**30
"""An OPC UA status code's two top bits give its severity, and are 0 where it is good."""
_TRUTH = {"true": 1, "false": 0, "yes": 1, "no": 0}


def quality_code(text: str) -> int | None:
    """The number in "192", "0xC0" or "true"."""
    if re.fullmatch(r"-?\d{1,12}([.,]0*)?", text):
        return int(re.split(r"[.,]", text)[0])
    if re.fullmatch(r"(0x|16#)[0-9a-f]{1,8}", text.lower()):
        return int(text.lower().removeprefix("16#"), 16)
    return _TRUTH.get(text.lower())


def is_classic_good(code: int) -> bool:
    """Classic OPC has 192 and up, with the maker's own bits above; WinCC also has 128."""
    return 128 <= code < 256 or (code > 0 and code & 0xFF == 192)


def split_suffix(name: str) -> tuple[str, str]:
    """("FIC101", "value") for "FIC101 ValueY". The column holds "time", "value", "quality" or ""."""
    cuts = [(0, name)] + [
        (cut.start(), name[cut.end() :]) for cut in re.finditer(r"[\s._:/(\[-]+", name[:200])
    ]
    for end, suffix in cuts:
        for content, names in (("time", TIME), ("value", VALUE), ("quality", QUALITY)):
            # FIC101.V and TANK_T are tags.
            if suffix in names and (len(plain(suffix)) > 1 or content == "quality"):
                return name[:end], content
    return name, ""
