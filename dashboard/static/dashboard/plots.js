// What the kernel page's charts share. The data is what pages/kernel.py puts in the page.
"use strict";

const plots = (() => {
  const data = JSON.parse(document.getElementById("chart-data").textContent);
  const x = data.commits.map((_, index) => index);
  const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  // Plotly reads HTML in labels, and subjects and names are other people's text.
  const plain = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
  const axis = (title) => ({ title: { text: title }, fixedrange: true, automargin: true, gridcolor: style("--line"), zerolinecolor: style("--line") });

  // `figure` gives the traces and the layout, again whenever the colours change.
  function draw(element, figure) {
    function paint() {
      const [traces, layout] = figure(style("--series").split(/\s+/));
      const common = {
        margin: { l: 8, r: 8, t: 8, b: 8 },
        paper_bgcolor: "transparent",
        plot_bgcolor: "transparent",
        font: { color: style("--muted"), family: getComputedStyle(document.body).fontFamily },
        dragmode: false,
        hovermode: "closest",
        hoverlabel: { align: "left", bgcolor: style("--card"), bordercolor: style("--line"), font: { color: style("--text") } },
        showlegend: false,
      };
      return Plotly.react(element, traces, { ...common, ...layout }, { responsive: true, displayModeBar: false, showTips: false, showSendToCloud: false });
    }
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
    return paint();
  }

  // With no title, it is one of the small ones.
  function overCommits(element, title) {
    const step = Math.ceil(x.length / Math.max(3, Math.floor(element.clientWidth / 90)));
    const ticks = title ? x.filter((index) => (x.length - 1 - index) % step === 0) : [];
    const upright = { yref: "paper", y0: 0, y1: 1, layer: "below" };
    const label = { y: 0, yref: "paper", yanchor: "bottom", textangle: -90, showarrow: false };
    const upgrades = x.filter((index) => data.commits[index].isNewToolchain);
    // Every tag has its line. Where names would overlap, the newer one is written.
    const room = (18 * x.length) / element.clientWidth;
    const named = data.tags.reduceRight((kept, tag) => (kept[0]?.at - tag.at < room ? kept : [tag, ...kept]), []);
    const gaps = x.filter((index) => data.commits[index].isGap);
    return {
      showlegend: Boolean(title),
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: {
        ...axis(""),
        range: [-0.5, x.length - 0.5],
        tickvals: ticks,
        ticktext: ticks.map((index) => data.commits[index].sha),
        tickfont: { family: style("--mono"), size: 11 },
        showgrid: false,
        zeroline: false,
      },
      yaxis: { ...axis(title), rangemode: "tozero" },
      shapes: [
        { ...upright, type: "rect", x0: data.current - 0.5, x1: data.current + 0.5, line: { width: 0 }, fillcolor: style("--link"), opacity: 0.08 },
        ...gaps.map((index) => ({ ...upright, type: "rect", x0: index - 0.5, x1: index + 0.5, line: { width: 0 }, fillcolor: style("--muted"), opacity: 0.16 })),
        ...data.tags.map(({ at }) => ({ ...upright, type: "line", x0: at, x1: at, line: { color: style("--edge"), width: 1 } })),
        ...upgrades.map((index) => ({ ...upright, type: "line", x0: index - 0.5, x1: index - 0.5, line: { color: style("--error"), dash: "dot", width: 2 } })),
      ],
      annotations: title ? [
        ...named.map(({ at, name }) => ({ ...label, x: at, xanchor: "left", text: plain(name.slice(0, 30)), font: { color: style("--text") } })),
        ...upgrades.slice(-6).map((index) => ({
          ...label, x: index - 0.5, xanchor: "right",
          text: `new toolchain: ${plain(data.commits[index].toolchain.slice(0, 30))}`, font: { color: style("--error") },
        })),
        ...gaps.filter((index) => !data.commits[index + 1]?.isGap).slice(-6).map((index) => ({ ...label, x: index, text: "did not build" })),
      ] : [],
    };
  }

  // `traces` turns one series, and its colour, into Plotly's traces.
  function show(element, title, series, traces) {
    const figure = (colours) => [series.flatMap((it, index) => traces(it, colours[index % colours.length], index)), overCommits(element, title)];
    draw(element, figure).then(() => element.on("plotly_click", (event) => location.assign(data.commits[event.points[0].x].url)));
  }

  const timeUnit = (longest) => (longest >= 1e9 ? ["s", 1e9] : longest >= 1e6 ? ["ms", 1e6] : ["µs", 1e3]);

  return { data, x, style, plain, axis, draw, show, timeUnit, markSize: x.length > 120 ? 5 : x.length > 40 ? 7 : 11 };
})();
