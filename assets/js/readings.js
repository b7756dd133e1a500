// Shows the latest values on whatever is bound to a tag, in a plant's diagram or in the tag panel:
//   data-tag="name"       gets --share (0 to 1 between data-low and data-high, or else around its normal band),
//                         data-on (above data-low), data-outside (of its normal band), data-bad and data-unbanded (without a model)
//   a value               (class value or pw-tag-value) also gets the value and its unit, or one of two data-words="off on"
//   data-truth="a b"      gets data-on while the simulator's true state is one of these
(window.plantwatch ??= {}).showReadings = (() => {
  const NEGLIGIBLE = 1e-6; // of the normal band: a solver's rounding, which would show as 2e-16

  function written(exact, { unit, normal }) {
    const value = normal && Math.abs(exact) < NEGLIGIBLE * (normal[1] - normal[0]) ? 0 : exact;
    const size = Math.abs(value);
    if (size >= 1000) return `${value.toLocaleString("en", { maximumFractionDigits: 0 })} ${unit}`;
    return `${size && size < 0.001 ? value.toExponential(2) : value.toPrecision(3)} ${unit}`;
  }

  function around(tag) {
    const [low, high] = tag?.normal ?? [];
    const margin = (high - low) / 2 || 1;
    return [low - margin, high + margin];
  }

  function bind(element, value, tag) {
    const bad = value === null;
    const [low, high] = "low" in element.dataset ? [element.dataset.low, element.dataset.high].map(Number) : around(tag);
    const outside = !bad && tag.normal !== null && (value < tag.normal[0] || value > tag.normal[1]);
    element.toggleAttribute("data-bad", bad);
    element.toggleAttribute("data-on", !bad && value > low);
    element.toggleAttribute("data-unbanded", !tag?.normal);
    element.toggleAttribute("data-outside", outside);
    if (!bad && high > low) {
      element.style.setProperty("--share", Math.min(Math.max((value - low) / (high - low), 0), 1).toFixed(3));
    }
    if (!element.matches(".value, .pw-tag-value")) return;
    const word = element.dataset.words?.split(" ")[Number(value > low)];
    const arrow = outside ? (value < tag.normal[0] ? "▼ " : "▲ ") : "";
    element.textContent = bad ? "no value" : arrow + (word ?? written(value, tag));
  }

  return (root, tags, latest) => {
    const places = new Map(tags.map((tag, index) => [tag.name, index]));
    for (const element of root.querySelectorAll("[data-tag]")) {
      const index = places.get(element.dataset.tag);
      bind(element, latest?.values[index] ?? null, tags[index]);
    }
    for (const element of root.querySelectorAll("[data-truth]")) {
      element.toggleAttribute("data-on", element.dataset.truth.split(" ").includes(latest?.truth));
    }
  };
})();
