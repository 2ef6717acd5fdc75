// Draws the small charts: occupancy, spills, shared memory, stack and the largest input over commits.
"use strict";

(() => {
  const { data, x, plain, show } = plots;
  const DASHES = ["solid", "dash", "dot", "dashdot"];

  for (const element of document.querySelectorAll("[data-figure]")) {
    const values = (device) => device.points.map((point) => point?.[element.dataset.figure] ?? null);
    const distinct = new Set(data.devices.flatMap(values).filter((value) => value !== null));
    if (distinct.size < 2) {
      const isPartly = data.devices.some((it) => it.points.some((point) => point && point[element.dataset.figure] === null));
      element.className = "muted";
      element.textContent = distinct.size ? `${[...distinct][0].toLocaleString("en")} ${isPartly ? "where known" : "throughout"}` : "Not known";
      continue;
    }
    element.className = "drawn";
    show(element, "", data.devices, (device, colour, index) => [{
      x,
      y: values(device),
      mode: x.length > 1 ? "lines" : "markers",
      line: { color: colour, width: 2, shape: "hvh", dash: DASHES[index % DASHES.length] },
      hovertext: values(device).map((value, n) => `${data.commits[n].sha}<br>${plain(device.name)}: ${value}`),
      hoverinfo: "text",
    }]);
  }
})();
