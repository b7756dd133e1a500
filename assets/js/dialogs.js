// Dialogs stay open until the server has taken their input, forget what was cancelled, and take Enter.
(() => {
  const accepted = new WeakMap(); // by dialog: its controls' values when it opened, or were last taken
  let asking; // the dialog and button whose answer is awaited

  const dashId = ({ id }) => (id.startsWith("{") ? JSON.parse(id) : id);
  const valueOf = (control) => dash_component_api.getLayout(dashId(control))?.props?.value ?? null;

  // Without actions, a dialog's choices take effect at once, and only typed text can be left unused.
  function remember(dialog) {
    const acts = dialog.querySelector(".pw-dialog-actions button[id]");
    const controls = acts ? "[id]:not(button, [id^=_dbc])" : "input.form-control[id]";
    accepted.set(dialog, [...dialog.querySelectorAll(controls)].map((control) => [control, valueOf(control)]));
  }

  function open(dialog) {
    remember(dialog);
    dialog.showModal();
  }

  function settle() {
    asking?.button.removeAttribute("aria-busy");
    asking = undefined;
  }

  // A question from the server. It may follow an answer in the same dialog, which then stays open.
  function ask(key, id) {
    const dialog = document.getElementById(id);
    if (!key) return;
    if (asking?.dialog === dialog) settle();
    if (!dialog.open) open(dialog);
  }

  function cancelled(dialog) {
    if (asking?.dialog === dialog) settle();
    for (const [control, value] of accepted.get(dialog) ?? []) {
      const changed = control.isConnected && JSON.stringify(valueOf(control)) !== JSON.stringify(value);
      if (changed) dash_clientside.set_props(dashId(control), { value });
    }
  }

  // The server says this of every click that it has handled.
  function answered({ button, taken }) {
    if (asking?.id !== button) return;
    const { dialog, closes } = asking;
    settle();
    if (!taken) return;
    if (!closes) return remember(dialog);
    accepted.delete(dialog);
    dialog.close();
  }

  addEventListener("click", (event) => {
    const opener = event.target.closest(".pw-opens-dialog > button");
    if (opener) return open(opener.nextElementSibling);
    const button = event.target.closest(".pw-dialog button");
    if (!button) return;
    const [dialog, closes] = [button.closest("dialog"), Boolean(button.closest(".pw-dialog-actions"))];
    if (!button.id) return closes && dialog.close();
    if (asking?.button === button) return event.stopPropagation(); // once is enough
    settle();
    asking = { dialog, button, closes, id: button.id };
    button.setAttribute("aria-busy", "true");
  }, true);

  addEventListener("close", ({ target }) => target.matches?.(".pw-dialog") && cancelled(target), true);

  // Enter presses the button nearest to the field.
  addEventListener("keydown", (event) => {
    const typing = event.target.matches(":is(.pw-dialog, .pw-account) :is(input, select)");
    if (event.key !== "Enter" || event.isComposing || !typing) return;
    event.preventDefault(); // or the key would go on to press the dialog's opener
    const form = event.target.closest(".pw-dialog, .pw-account");
    const near = event.target.closest(":has(button[id])");
    if (form.contains(near)) near.querySelector("button[id]").click();
  });

  window.dash_clientside = { ...window.dash_clientside, dialogs: { open, ask, answered } };
})();
