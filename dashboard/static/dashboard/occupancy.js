// Draws occupancy over block size and registers, with the kernel as it is and its next cliff.
"use strict";

(() => {
  const { data, style, axis, draw } = plots;
  const { registers, blocks, percent, now, cliff } = data.occupancy;
  const element = document.getElementById("occupancy");

  draw(element, () => [
    [
      {
        type: "heatmap",
        // A tile holds the counts up to its own, and so ends where a cliff is.
        x: [0, ...registers].map((count) => count + 0.5),
        y: blocks,
        z: percent,
        text: blocks.map((block, row) => registers.map((count, n) => `Up to ${count} ${data.registers}, ${block} ${data.threads}: ${percent[row][n]}%`)),
        zmin: 0,
        zmax: 100,
        xgap: 1,
        ygap: 1,
        colorscale: [[0, style("--line")], [1, style("--link")]],
        showscale: false,
        texttemplate: element.clientWidth / registers.length > 28 ? "%{z}" : "",
        textfont: { size: 10 },
        hoverinfo: "text",
        hoverongaps: false,
      },
      { x: [now[0]], y: [now[1]], mode: "markers", marker: { size: 14, color: style("--card"), line: { width: 3, color: style("--text") } }, hoverinfo: "skip", cliponaxis: false },
    ],
    {
      xaxis: { ...axis(data.registers), showgrid: false, zeroline: false, dtick: 32 },
      yaxis: { ...axis(data.threads), showgrid: false, zeroline: false, dtick: 256 },
      shapes: cliff ? [{ type: "line", x0: cliff - 0.5, x1: cliff - 0.5, y0: now[1] - 96, y1: now[1] + 32, line: { color: style("--fail"), width: 3 } }] : [],
    },
  ]);
})();
