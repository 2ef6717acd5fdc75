// Draws a kernel's time over commits: a line for each GPU and shape, with the range of each commit's runs.
"use strict";

(() => {
  const { data, plain, show, timeUnit, markSize } = plots;
  const longest = data.times.reduce((most, it) => Math.max(most, ...it.points.map((point) => point.median)), 0);
  const [unit, scale] = timeUnit(longest);
  const shown = (nanoseconds) => (nanoseconds / scale).toPrecision(3);

  function hover(series, point) {
    const commit = data.commits[point.at];
    const time = `${shown(point.median)} ${unit}, from ${shown(point.least)} to ${shown(point.most)}`;
    return [`${commit.sha} ${plain(commit.subject)}`, plain(series.name), time].join("<br>");
  }

  show(document.getElementById("times"), unit, data.times, (series, colour) => [{
    name: plain(series.name),
    x: series.points.map((it) => it.at),
    y: series.points.map((it) => it.median / scale),
    error_y: {
      array: series.points.map((it) => (it.most - it.median) / scale),
      arrayminus: series.points.map((it) => (it.median - it.least) / scale),
      color: colour,
    },
    mode: "lines+markers",
    line: { color: colour, width: 2 },
    marker: { size: markSize - 2 },
    hovertext: series.points.map((it) => hover(series, it)),
    hoverinfo: "text",
  }]);
})();
