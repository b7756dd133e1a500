// Sends the files of a drop zone in pieces, so that neither side ever holds one whole.
(() => {
  const sending = new WeakMap();

  async function ask(path, options) {
    const answer = await fetch(path, options);
    const text = await answer.text();
    if (!answer.ok) throw new Error(answer.status < 500 ? text : "The server could not store the upload.");
    return text;
  }

  async function send(zone, files, signal) {
    const body = JSON.stringify(files.map(({ name, size }) => ({ name, size })));
    const headers = { "Content-Type": "application/json" };
    const { key, piece, refusal } = JSON.parse(await ask("/uploads", { method: "POST", headers, body, signal }));
    if (refusal) throw new Error(refusal);
    const total = files.reduce((sum, file) => sum + file.size, 0);
    let sent = 0;
    for (const [number, file] of files.entries()) {
      say(zone, "sending", `Uploading ${file.name}`);
      for (let offset = 0; offset < file.size; offset += piece) {
        const part = file.slice(offset, offset + piece);
        await ask(`/uploads/${key}/${number}/${offset}`, { method: "PUT", body: part, signal });
        zone.querySelector("progress").value = (sent += part.size) / total;
      }
    }
    return key;
  }

  function say(zone, state, text) {
    zone.dataset.state = state;
    zone.querySelector(".drop-status").textContent = text;
  }

  async function upload(zone, files) {
    if (!files.length || sending.has(zone)) return;
    if (files.length > 1 && !("multiple" in zone.dataset)) return say(zone, "failed", "Choose one file.");
    sending.set(zone, new AbortController());
    zone.querySelector("progress").value = 0;
    try {
      const key = await send(zone, files, sending.get(zone).signal);
      say(zone, "", "");
      if (zone.isConnected) dash_clientside.set_props(zone.dataset.store, { data: key });
    } catch (error) {
      const broken = "The upload broke off. Check the connection and that these are files, then try again.";
      if (error.name === "AbortError") say(zone, "", "Cancelled.");
      else say(zone, "failed", error instanceof TypeError ? broken : error.message);
    } finally {
      sending.delete(zone);
    }
  }

  addEventListener("click", ({ target }) => {
    const zone = target.closest(".drop");
    if (target.closest(".drop-cancel")) sending.get(zone)?.abort();
    if (target.closest(".drop-choose")) {
      const chooser = Object.assign(document.createElement("input"), {
        type: "file",
        multiple: "multiple" in zone.dataset,
        onchange: () => upload(zone, [...chooser.files]),
      });
      chooser.click();
    }
    const option = target.closest("[data-option] button")?.parentElement.dataset.option;
    const control = option && document.querySelector(`[data-control="${option}"] :is(input, select, textarea)`);
    if (control) {
      control.closest("details")?.setAttribute("open", "");
      control.focus();
    }
  });

  // A file that is dropped beside the zone counts too: the browser would otherwise leave the page to show it.
  for (const kind of ["dragover", "dragleave", "drop"]) {
    addEventListener(kind, (event) => {
      const zone = event.target.closest?.(".drop") ?? document.querySelector(".drop");
      if (!zone || !event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      zone.toggleAttribute("data-over", kind === "dragover");
      if (kind === "drop") upload(zone, [...event.dataTransfer.files]);
    });
  }
})();
