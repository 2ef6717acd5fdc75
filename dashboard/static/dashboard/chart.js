// Draws a kernel's registers over commits, with its limit and what became of its launch.
"use strict";

(() => {
  const { data, x, style, plain, show, markSize: size } = plots;

  // A filled mark is a GPU's answer, and an open one is not.
  const MARKS = {
    "launched": { symbol: "circle", glyph: "●" },
    "launched at its largest block": { symbol: "square", glyph: "■" },
    "refused": { symbol: "x", glyph: "✖", bad: true },
    "simulated to launch": { symbol: "hexagon-open", glyph: "⬡" },
    "simulated to be refused": { symbol: "star-open", glyph: "☆", bad: true },
    "predicted to launch": { symbol: "circle-open", glyph: "○" },
    "predicted to be refused": { symbol: "triangle-up-open", glyph: "△", bad: true },
    "no known launch": { symbol: "square-open", glyph: "□" },
    "partly known": { symbol: "diamond-open", glyph: "◇" },
    "stub": { symbol: "triangle-down-open", glyph: "▽" },
  };

  function hover(device, point, commit) {
    return [
      `${commit.sha} ${plain(commit.subject)}`,
      `${plain(device.name)}: ${point.registers} ${data.registers}`,
      `limit: ${point.limit}, for ${point.limitBlock} ${data.threads}`,
      plain([point.result, point.detail].filter(Boolean).join(": ")),
    ].join("<br>");
  }

  function traces(device, colour) {
    const each = (read) => device.points.map((point, index) => (point ? read(point, index) : null));
    // Each commit's limit spans its own width, so that a single commit still shows a line.
    const limit = {
      name: `${plain(device.name)} limit`,
      legendgroup: device.name,
      showlegend: false,
      x: x.flatMap((index) => [index - 0.5, index + 0.5]),
      y: each((point) => point.limit).flatMap((value) => [value, value]),
      mode: "lines",
      line: { color: data.devices.length > 1 ? colour : style("--fail"), dash: "dash", width: 1.5 },
      hoverinfo: "skip",
    };
    const registers = {
      name: plain(device.name),
      legendgroup: device.name,
      x,
      y: each((point) => point.registers),
      mode: "lines+markers",
      line: { color: colour, width: 2, shape: "hvh" },
      marker: {
        symbol: each((point) => MARKS[point.result].symbol).map((symbol) => symbol ?? "circle"),
        color: each((point) => (MARKS[point.result].bad ? style("--fail") : colour)).map((it) => it ?? colour),
        size: each((point) => size + (MARKS[point.result].bad ? 3 : 0)).map((it) => it ?? 0),
        line: { width: each((point) => (MARKS[point.result].symbol.endsWith("open") ? 2 : 0)).map(Number) },
      },
      hovertext: each((point, index) => hover(device, point, data.commits[index])),
      hoverinfo: "text",
    };
    return [registers, limit];
  }

  function explainMarks() {
    const used = new Set(data.devices.flatMap((device) => device.points.map((point) => point?.result)));
    const entries = Object.entries(MARKS).filter(([result]) => used.has(result));
    const texts = [...entries.map(([result, mark]) => `${mark.glyph} ${result}`), "╌ limit", "Click a mark to open its commit."];
    const spans = texts.map((textContent) => Object.assign(document.createElement("span"), { textContent }));
    document.getElementById("chart-key").replaceChildren(...spans);
  }

  explainMarks();
  show(document.getElementById("chart"), data.registers, data.devices, traces);
})();
