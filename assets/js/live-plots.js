// The Monitor page's two figures. The server sends them once, empty; the rows are kept and drawn here.
(window.plantwatch ??= {}).LivePlots = class {
  static GAP_PERIODS = 2.5;
  static TRAIL_ROWS = 60;

  // Dash serves Plotly, but fetches it only for a dcc.Graph.
  static PLOTLY = "/_dash-component-suites/plotly/package_data/plotly.min.js";

  static loadPlotly() {
    return (this.loading ??= new Promise((resolve) => {
      if (window.Plotly) return resolve();
      const onerror = () => resolve((this.loading = null)); // tried again with the next rows
      const script = { src: this.PLOTLY, onload: resolve, onerror };
      document.body.append(Object.assign(document.createElement("script"), script));
    }));
  }

  // On the way to a Monitor page, it loads while Dash asks for the layout.
  static {
    if (/^\/plants\/\d+\/?$/.test(location.pathname)) this.loadPlotly();
  }

  constructor(trends, boundary) {
    Object.assign(this, { trends, boundary, rows: [], states: new Map(), scene: null });
    this.constructor.loadPlotly();
    this.resizing = new ResizeObserver((changes) => {
      for (const { target } of changes) if (target.data && target.offsetParent) Plotly.Plots.resize(target);
    });
    [trends, boundary].forEach((plot) => this.resizing.observe(plot));
  }

  reset(scene) {
    Object.assign(this, { scene, rows: scene.past });
  }

  // A row is [time, label, x and y in the boundary's view, ...the chosen tags' values].
  add(rows, states, offset) {
    for (const [label, state] of Object.entries(states ?? {})) this.states.set(label, state);
    const all = this.rows.concat(rows);
    const end = all.at(-1)?.[0] ?? Date.now() / 1000;
    const start = end - this.scene.span_s;
    this.rows = all.filter(([time]) => time >= start);
    // As text, because Plotly would shift a number by the browser's zone.
    const clock = (time) => new Date((time + offset) * 1000).toISOString().slice(0, -1);
    this.constructor.loadPlotly().then(() => {
      if (!window.Plotly || !this.trends.isConnected) return;
      this.drawTrends(clock, [clock(start), clock(end + this.scene.period_s)]);
      this.drawBoundary();
    });
  }

  close() {
    this.resizing.disconnect();
    [this.trends, this.boundary].forEach((plot) => window.Plotly?.purge(plot));
  }

  drawTrends(clock, range) {
    const { data, layout } = this.scene.trends;
    const broken = this.rows.flatMap((row, i) => (this.afterGap(i) ? [[row[0]], row] : [row]));
    const x = broken.map(([time]) => clock(time));
    const lines = data.slice(0, -1).map((line, i) => ({ ...line, x, y: broken.map((row) => row[4 + i] ?? null) }));
    const spans = this.spans();
    const strip = {
      ...data.at(-1),
      base: spans.map(({ start }) => clock(start)),
      x: spans.map(({ start, end }) => (end - start) * 1000),
      y: spans.map(() => 0.5),
      text: spans.map(({ state }) => state.text),
      marker: { color: spans.map(({ state }) => state.band), line: { width: 0 } },
    };
    const xaxis = { ...layout.xaxis, range, fixedrange: true };
    Plotly.react(this.trends, [...lines, strip], { ...structuredClone(layout), xaxis }, this.scene.config);
  }

  drawBoundary() {
    if (!this.scene.boundary) return Plotly.purge(this.boundary);
    const { data, layout } = this.scene.boundary;
    const within = (value, { range: [low, high] }) => Math.min(Math.max(value, low), high);
    const trail = this.rows.slice(-this.constructor.TRAIL_ROWS).filter((row) => row[2] !== null);
    const traces = data.map((trace) => {
      if (!trace.meta) return trace;
      const rows = trail.filter((row) => this.state(row).kind === trace.meta);
      const ages = rows.map((row) => 1 - (trail.indexOf(row) + 1) / trail.length);
      return {
        ...trace,
        x: rows.map((row) => within(row[2], layout.xaxis)),
        y: rows.map((row) => within(row[3], layout.yaxis)),
        text: rows.map((row) => this.state(row).text),
        marker: { ...trace.marker, size: ages.map((age) => (age ? 8 : 14)), opacity: ages.map((age) => 1 - 0.7 * age) },
      };
    });
    Plotly.react(this.boundary, traces, layout, this.scene.config);
  }

  state(row) {
    return this.states.get(row[1]);
  }

  afterGap(i) {
    return i > 0 && this.rows[i][0] - this.rows[i - 1][0] > this.constructor.GAP_PERIODS * this.scene.period_s;
  }

  spans() {
    const spans = [];
    this.rows.forEach((row, i) => {
      const [state, end] = [this.state(row), row[0] + this.scene.period_s];
      if (!state) return; // from before a restart
      if (spans.at(-1)?.state === state && !this.afterGap(i)) spans.at(-1).end = end;
      else spans.push({ state, start: row[0], end });
    });
    return spans;
  }
};
