// The alarms' part in the browser: the sound, and the dialogs that the lists share.
(() => {
  const KEY = "plantwatch-alarm-sound";
  const REPEAT_MS = 10000;
  const READING_MS = 1000;
  const PITCHES_HZ = { live: [880, 660, 880], rehearsed: [440] };
  let audio;
  let sounded = { newest: 0, at: -Infinity };

  const wanted = () => localStorage.getItem(KEY) === "on";

  function play(pitches) {
    pitches.forEach((frequency, place) => {
      const start = audio.currentTime + 0.22 * place;
      const [tone, volume] = [new OscillatorNode(audio, { frequency }), new GainNode(audio)];
      volume.gain.setValueAtTime(0.2, start).exponentialRampToValueAtTime(0.001, start + 0.2);
      tone.connect(volume).connect(audio.destination);
      tone.start(start);
      tone.stop(start + 0.2);
    });
  }

  // A live alarm sounds until it is acknowledged. A rehearsed one sounds once, and differently.
  function follow() {
    const toggle = document.querySelector(".alarms-sound");
    if (!toggle) return;
    if (wanted()) audio ??= new AudioContext();
    const blocked = wanted() && audio.state !== "running"; // browsers wait for a click after each load
    toggle.setAttribute("aria-pressed", wanted());
    plantwatch.fill(toggle, { sound: blocked ? "Click the page to allow sound" : "" });
    const [mode, newest] = document.querySelector("[data-sound]")?.dataset.sound.split(" ") ?? [];
    const due = newest > sounded.newest || (mode === "live" && performance.now() - sounded.at > REPEAT_MS);
    if (wanted() && !blocked && due) {
      sounded = { newest: Math.max(newest, sounded.newest), at: performance.now() };
      play(PITCHES_HZ[mode]);
    }
  }

  function toggleSound() {
    const allowing = wanted() && audio?.state !== "running";
    if (!allowing) localStorage.setItem(KEY, wanted() ? "off" : "on");
    follow();
    if (wanted()) audio.resume().then(() => play(PITCHES_HZ.rehearsed));
  }

  function openForm({ opens, alarm, name }) {
    const form = document.getElementById(opens).closest("dialog");
    dash_clientside.set_props("alarms-chosen", { data: Number(alarm) });
    plantwatch.fill(form, { alarm: name });
    dash_clientside.dialogs.open(form);
  }

  addEventListener("click", ({ target }) => {
    const opener = target.closest("[data-opens][data-alarm]");
    if (opener) openForm(opener.dataset);
    if (target.closest(".alarms-sound")) toggleSound();
    else audio?.resume();
  });
  // An acknowledged alarm's button gives its place to the next one's, which a double click must not reach.
  let answeredAt = -Infinity;
  addEventListener("click", (event) => {
    const place = event.target.closest("[data-answers]")?.dataset.answers;
    if (!place) return;
    const hasty = event.detail > 1 || (place === "banner" && event.timeStamp - answeredAt < READING_MS);
    if (hasty) event.stopPropagation();
    else answeredAt = event.timeStamp;
  }, true);
  setInterval(follow, 500);
})();
