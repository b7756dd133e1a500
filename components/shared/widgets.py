"""The building blocks of pages. Strings given to them are shown as text, never as markup."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from dash import dcc, html

Id = str | dict[str, Any]
Look = Literal["primary", "plain", "quiet", "danger"]


def attributes(**values: Any) -> dict[str, Any]:
    """Keyword arguments for `html` components: `aria_label="x"` gives `aria-label`. None is left out."""
    return {name.replace("_", "-"): value for name, value in values.items() if value is not None}


def icon(name: str) -> html.Span:
    """One of assets/icons, in the colour and size of the text around it."""
    style = {"maskImage": f"url(/assets/icons/{name}.svg)"}
    return html.Span(className="pw-icon", style=style, **attributes(aria_hidden="true"))


def slot(name: str) -> html.Span:
    """Text that a page's script keeps up to date, with `plantwatch.fill`."""
    return html.Span(**attributes(data_show=name))


def page_header(title: str, text: Any = None, actions: Any = None) -> html.Div:
    """The heading of a page that is not a plant's tab."""
    words = html.Div([html.H1(title), text and html.P(text)])
    return html.Div([words, row(actions)], className="pw-page-header")


def panel(
    title: Any, *content: Any, actions: Any = None, flush: bool = False, name: str = ""
) -> html.Section:
    """A titled box. `flush` lets a table or a figure reach its edges. `name` is a further CSS class."""
    head = html.Div([html.H2(title), None if actions is None else row(actions)], className="pw-panel-head")
    body = html.Div(list(content), className="pw-panel-body pw-flush" if flush else "pw-panel-body")
    return html.Section([head, body] if title else body, className=f"pw-panel {name}")


def row(*items: Any) -> html.Div:
    """Items side by side, wrapping when there is no room."""
    return html.Div(_flat(items), className="pw-row")


def stack(*items: Any) -> html.Div:
    """Items one under the other, evenly spaced."""
    return html.Div(_flat(items), className="pw-stack")


def grid(*items: Any, least_rem: float = 22) -> html.Div:
    """Equal columns, as many as fit at that least width."""
    return html.Div(_flat(items), className="pw-grid", style={"--least": f"{least_rem}rem"})


def button(
    label: Any, id: Id | None = None, look: Look = "plain", symbol: str = "", **options: Any
) -> html.Button:
    """`options` are those of `html.Button`, such as `disabled` and `title`."""
    return html.Button(
        _labelled(label, symbol), className=f"btn pw-{look}", type="button", **attributes(id=id), **options
    )


def link_button(label: Any, href: str, look: Look = "plain", symbol: str = "", download: bool = False) -> Any:
    """A link that looks like a button: to a page, or with `download` to a route."""
    link = html.A if download else dcc.Link
    return link(_labelled(label, symbol), href=href, className=f"btn pw-{look}")


def dialog(opener: html.Button, title: str, *content: Any, actions: Any = None) -> html.Span:
    """A button, and the modal dialog that it opens. It closes when an action's callback has succeeded."""
    foot = html.Div(
        _flat([button("Cancel" if actions is not None else "Close"), actions]), className="pw-dialog-actions"
    )
    box = html.Dialog(
        [html.H2(title), stack(*content), foot], className="pw-dialog", **attributes(aria_label=title)
    )
    return html.Span([opener, box], className="pw-opens-dialog")


def confirm(label: str, id: Id, question: str, text: Any, look: Look = "danger", **options: Any) -> html.Span:
    """A button that asks first. `id` gets its click only when the user has agreed."""
    return dialog(button(label, **options), question, html.Div(text), actions=button(label, id, look))


def field(label: str, control: Any, hint: Any = None) -> html.Div:
    """A form control with its label: `dbc.Input`, `dbc.Select` or `dbc.Textarea`."""
    labelled = html.Label([html.Span(label, className="pw-label"), control])
    return html.Div([labelled, hint and html.Div(hint, className="pw-hint")], className="pw-field")


def stat(label: str, value: Any, hint: Any = None) -> html.Div:
    parts = [html.Div(label, className="pw-label"), html.Div(value, className="pw-stat-value")]
    return html.Div([*parts, hint and html.Div(hint, className="pw-hint")], className="pw-stat")


def facts(pairs: Iterable[tuple[str, Any]]) -> html.Dl:
    """Names and their values, in two columns."""
    return html.Dl(
        [part for name, value in pairs for part in (html.Dt(name), html.Dd(value))], className="pw-facts"
    )


def hint(text: Any) -> html.Div:
    return html.Div(text, className="pw-hint")


def notice(text: Any, kind: Literal["info", "done", "problem"] = "info") -> html.Div:
    """A message that stays on the page."""
    symbol = {"info": "info-circle", "done": "check-lg", "problem": "exclamation-triangle"}[kind]
    return html.Div([icon(symbol), html.Div(text)], className=f"pw-notice pw-notice-{kind}")


def empty_state(title: str, text: Any = None, action: Any = None, symbol: str = "inbox") -> html.Div:
    """Says that there is nothing here, and what would change that."""
    return html.Div([icon(symbol), html.Strong(title), text and html.P(text), action], className="pw-empty")


def table(columns: Sequence[Any], rows: Iterable[Sequence[Any]], numeric: Sequence[int] = ()) -> html.Div:
    """Cells are text or components. The columns at the positions in `numeric` are aligned right."""

    def cells(kind: Any, values: Sequence[Any]) -> html.Tr:
        return html.Tr(
            [kind(v, className="pw-number") if i in numeric else kind(v) for i, v in enumerate(values)]
        )

    heads = [html.Span("Actions", className="visually-hidden") if name == "" else name for name in columns]
    parts = [html.Thead(cells(html.Th, heads)), html.Tbody([cells(html.Td, values) for values in rows])]
    return html.Div(html.Table(parts, className="pw-table"), className="pw-scroll", tabIndex=0)


def progress_bar(done: float, label: str) -> html.Progress:
    """`done` is 0 to 1."""
    return html.Progress(
        value=f"{done:.2f}", max="1", className="pw-progress", **attributes(aria_label=label)
    )


def _labelled(label: Any, symbol: str) -> list[Any]:
    return _flat([icon(symbol) if symbol else None, label])


def _flat(items: Iterable[Any]) -> list[Any]:
    """Lists are unpacked, and None and False left out, so that parts can be conditional."""
    unpacked = (part for item in items for part in (item if isinstance(item, list) else [item]))
    return [part for part in unpacked if part is not None and part is not False]
