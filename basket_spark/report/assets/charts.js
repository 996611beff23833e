// Plotly, with the page's look and with tooltips that hold users' text as text.

const COLORS = { ink: "#17262b", soft: "#56666c", grid: "#edf1f0", accent: "#0f766e", other: "#b3bfbe" };

/** Plotly reads a few HTML tags in labels, so users' text is escaped for it. */
const plotText = (text) => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

function axis(title, rest) {
  return { title: { text: title, standoff: 10, font: { size: 12.5 } }, gridcolor: COLORS.grid, zeroline: false, automargin: true, ...rest };
}

/** A chart. `tip` gives a point's tooltip, and `click` acts on it. Draw it once it is in the page. */
function chart({ label, tip, click }) {
  const plot = el("div", { role: "img", "aria-label": label });
  const tooltip = el("div.tooltip", { hidden: "" });
  const node = el("div.chart", plot, tooltip);
  let last;

  function hover({ points: [point], event }) {
    const box = node.getBoundingClientRect();
    const [x, y] = [event.clientX - box.left, event.clientY - box.top];
    fill(tooltip, tip(point)).hidden = false;
    tooltip.style.left = `${Math.max(0, x > box.width - 250 ? x - 244 : x + 14)}px`;
    tooltip.style.top = `${Math.max(0, Math.min(y + 14, box.height - tooltip.offsetHeight))}px`;
  }
  /** `figure(width)` gives the traces and the layout; it is called again when the width changes. */
  function draw(figure) {
    const first = !last;
    const width = node.clientWidth;
    const [traces, layout] = figure(width);
    last = { figure, width };
    const font = { family: getComputedStyle(document.body).fontFamily, size: 11.5, color: COLORS.soft };
    Plotly.react(
      plot,
      traces.map((trace) => ({ hoverinfo: tip ? "none" : "skip", ...trace })),
      { width, font, showlegend: false, hovermode: "closest", dragmode: false, margin: { l: 8, r: 8, t: 8, b: 8 }, ...layout },
      { displayModeBar: false, showTips: false },
    );
    if (!first) return;
    if (tip) plot.on("plotly_hover", hover);
    plot.on("plotly_unhover", () => (tooltip.hidden = true));
    plot.on("plotly_click", ({ points: [point] }) => click?.(point));
    new ResizeObserver(() => {
      if (!node.isConnected) Plotly.purge(plot);
      else if (node.clientWidth !== last.width) requestAnimationFrame(() => draw(last.figure));
    }).observe(node);
  }
  return { node, draw };
}
