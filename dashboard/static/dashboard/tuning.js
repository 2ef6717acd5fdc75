// Draws each candidate's measured time, with the range of its runs.
"use strict";

(() => {
  const { data, style, plain, axis, draw, timeUnit } = plots;
  const timed = data.tuning.candidates.filter((it) => it.median_nanoseconds !== null);
  const winner = data.tuning.candidates[data.tuning.winner];
  const [unit, scale] = timeUnit(Math.max(...timed.map((it) => it.median_nanoseconds)));
  const element = document.getElementById("tuned");
  const label = (it) => `${plain(it.text.replace("__launch_bounds__", "bounds"))}${it === winner ? " (best)" : ""}`;

  if (!timed.length) return;
  element.style.height = `${70 + 32 * timed.length}px`;
  draw(element, () => [
    [{
      type: "bar",
      orientation: "h",
      y: timed.map(label),
      x: timed.map((it) => it.median_nanoseconds / scale),
      error_x: {
        array: timed.map((it) => (Math.max(...it.nanoseconds) - it.median_nanoseconds) / scale),
        arrayminus: timed.map((it) => (it.median_nanoseconds - Math.min(...it.nanoseconds)) / scale),
        color: style("--text"),
      },
      marker: { color: timed.map((it) => style(it === winner ? "--pass" : it.is_current ? "--edge" : "--link")) },
      hovertext: timed.map((it) => `${label(it)}: ${(it.median_nanoseconds / scale).toPrecision(3)} ${unit}`),
      hoverinfo: "text",
    }],
    { xaxis: axis(unit), yaxis: { ...axis(""), type: "category", autorange: "reversed", ticksuffix: " " } },
  ]);
})();
