// Trimming an event. It is done here, so that evidence arriving from the server never undoes a drag.
(() => {
  const nearest = (values, wanted) =>
    values.reduce((best, value, i) => (Math.abs(value - wanted) < Math.abs(values[best] - wanted) ? i : best), 0);
  const instant = (text) => Date.parse(`${text.replace(" ", "T").padEnd(16, text.length > 10 ? ":00" : "T00:00")}Z`);

  // The slider counts the rows shown. A trim is kept as times, with null for an end left where it was.
  function trim(view, handles, selected, _resets, trims, locked) {
    const { no_update, callback_context } = dash_clientside;
    if (!view?.times.length) throw dash_clientside.PreventUpdate;
    const { figure, times, event_id } = view;
    const { x } = figure.data[0];
    const own = view.own.map((time) => nearest(times, time));
    const before = trims[event_id] ?? [null, null];
    const cause = callback_context.triggered.map(({ prop_id }) => prop_id).join();
    let rows = before.map((time, end) => (time === null ? own[end] : nearest(times, time)));
    let kept = before;
    if (!cause.includes("view") && !locked) {
      if (cause.includes("reset")) rows = own;
      else if (cause.includes("slider")) rows = handles;
      else if (selected?.range) rows = selected.range.x.map((at) => nearest(x.map(instant), instant(at)));
      rows = rows.toSorted((a, b) => a - b);
      kept = rows.map((row, end) => (row === own[end] ? null : times[row]));
    }
    const [from, to] = rows.map((row) => x[row]);
    const [range, ...shapes] = figure.layout.shapes;
    const layout = structuredClone({ ...figure.layout, selections: [], shapes: [{ ...range, x0: from, x1: to }, ...shapes] });
    const whole = kept.every((time) => time === null);
    const until = to.slice(0, 10) === from.slice(0, 10) ? to.slice(11) : to;
    return [
      { data: figure.data.map((trace) => ({ ...trace, selectedpoints: null })), layout },
      times.length - 1,
      rows,
      `${whole ? "From" : "Trimmed to"} ${from} ${whole ? "to" : "–"} ${until}`.replace(/(\d)T/g, "$1 "),
      whole,
      String(kept) === String(before) ? no_update : { ...trims, [event_id]: kept },
    ];
  }

  window.dash_clientside = { ...window.dash_clientside, inspector: { trim } };
})();
