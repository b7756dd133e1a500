// The form for a note opens with the event's follow-up as it is then.
(() => {
  const fill = (_clicks, now) => (now ? [now, now.status, now.owner, now.work_order] : dash_clientside.no_update);

  window.dash_clientside = { ...window.dash_clientside, notes: { fill } };
})();
