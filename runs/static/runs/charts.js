// Draws each <canvas data-chart="kind" data-source="id of a json_script">. The figures all come from the server.

const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(name);
const seriesColour = (index) => themeColour(`--series-${index % 8}`);
const rounded = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

// A point with `interval: [low, high]` gets a whisker.
const whiskers = {
  id: "whiskers",
  afterDatasetsDraw(chart) {
    const { ctx, scales } = chart;
    const lying = chart.options.indexAxis === "y";
    ctx.save();
    ctx.strokeStyle = themeColour("--muted");
    ctx.lineWidth = 1.25;
    chart.data.datasets.forEach((dataset, index) => {
      if (!chart.isDatasetVisible(index)) return;
      chart.getDatasetMeta(index).data.forEach(({ x, y }, position) => {
        const interval = dataset.data[position].interval;
        if (!interval) return;
        const [low, high] = interval.map((value) => (lying ? scales.x : scales.y).getPixelForValue(value));
        const path = lying ? `M${low} ${y}H${high}M${low} ${y - 4}v8M${high} ${y - 4}v8` : `M${x} ${low}V${high}M${x - 4} ${low}h8M${x - 4} ${high}h8`;
        ctx.stroke(new Path2D(path));
      });
    });
    ctx.restore();
  },
};

function describePoint({ dataset, raw, chart }) {
  const interval = raw.interval ? ` (95% interval ${raw.interval.map(rounded).join(" to ")})` : "";
  return `${dataset.label}: ${rounded(chart.options.indexAxis === "y" ? raw.x : raw.y)}${interval}`;
}

const scoreAxis = (unit = "") => ({
  min: 0,
  max: 100,
  border: { display: false },
  grid: { color: themeColour("--line") },
  ticks: { stepSize: 25, maxRotation: 0, callback: (value) => `${value}${unit}` },
});
const plainAxis = (options) => ({ grid: { display: false }, border: { color: themeColour("--line") }, ...options });

function chartOptions({ legend = false, ...rest }) {
  return {
    animation: false,
    maintainAspectRatio: false,
    layout: { padding: { top: 8, right: 8 } },
    datasets: { bar: { maxBarThickness: 28, borderRadius: 4 }, scatter: { clip: false }, line: { clip: false } },
    plugins: {
      legend: { display: legend, position: "bottom", labels: { usePointStyle: true, boxHeight: 7 } },
      tooltip: { callbacks: { label: describePoint } },
    },
    ...rest,
  };
}

// Bars lie on their side, which leaves room for long names. A series is [label, its key, its interval's key, colour].
function bars(models, series, unit) {
  // A run may hold the same model twice.
  const labels = models.map(({ label }, index) => (models.findIndex((other) => other.label === label) === index ? label : `${label} #${index + 1}`));
  const datasets = series.map(([label, value, interval, colour]) => ({
    label,
    data: models.map((model, index) => ({ y: labels[index], x: model[value], interval: model[interval] })),
    backgroundColor: colour ?? models.map((_, index) => `${seriesColour(index)}b3`),
  }));
  const callback = (index) => (labels[index].length > 26 ? `${labels[index].slice(0, 12)}…${labels[index].slice(-12)}` : labels[index]);
  const scales = { x: scoreAxis(unit), y: plainAxis({ type: "category", labels, ticks: { autoSkip: false, callback } }) };
  return { type: "bar", data: { datasets }, options: chartOptions({ indexAxis: "y", scales, legend: series.length > 1 }) };
}

const chartKinds = {
  score: (models) => bars(models, [["Score", "score", "interval"]]),
  passRate: (models) => bars(models, [["Pass rate", "passRate", "passRateInterval"]], "%"),
  ratings(models) {
    const series = [
      ["Correctness", "correctness", "correctnessInterval", "#64748b"],
      ["Judged efficiency", "efficiency", "efficiencyInterval", "#38bdf8"],
      ["Measured efficiency", "measured", "measuredInterval", "#cbd5e1"],
    ];
    return bars(models, series, "%");
  },
  usage(models, canvas) {
    const pressed = canvas.closest("figure").querySelector("[data-usage][aria-pressed=true]").dataset;
    const datasets = models.map((model, index) => ({
      label: model.label,
      data: model.score === null || model[pressed.usage] === null ? [] : [{ x: model[pressed.usage], y: model.score, interval: model.interval }],
      backgroundColor: seriesColour(index),
      pointRadius: 6,
      pointHoverRadius: 8,
    }));
    const x = plainAxis({ beginAtZero: true, grace: "10%", ticks: { maxTicksLimit: 5, maxRotation: 0 }, title: { display: true, text: pressed.axis } });
    return { type: "scatter", data: { datasets }, options: chartOptions({ scales: { x, y: scoreAxis() } }) };
  },
  history({ runs, series }) {
    const datasets = series.map(({ label, points }, index) => ({
      label,
      data: points.map((point) => ({ ...point, x: String(point.x) })),
      borderColor: seriesColour(index),
      backgroundColor: seriesColour(index),
      borderWidth: 2,
      pointRadius: 4,
    }));
    const ticks = { maxRotation: 0, maxTicksLimit: 6, callback: (position) => runs[position]?.date };
    const options = chartOptions({
      scales: { x: plainAxis({ type: "category", labels: Object.keys(runs), offset: true, ticks }), y: scoreAxis() },
      legend: true,
      onClick: (_, [hit]) => hit && location.assign(runs[hit.element.$context.raw.x].url),
    });
    options.plugins.tooltip.callbacks.title = ([{ raw }]) => runs[raw.x].name;
    return { type: "line", data: { datasets }, options };
  },
};

function drawCharts() {
  Chart.defaults.font.family = "Inter, sans-serif";
  Chart.defaults.color = themeColour("--muted");
  for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
    const figures = JSON.parse(document.getElementById(canvas.dataset.source).textContent);
    Chart.getChart(canvas)?.destroy();
    new Chart(canvas, { ...chartKinds[canvas.dataset.chart](figures, canvas), plugins: [whiskers] });
  }
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-usage]")) return;
  for (const button of target.parentElement.children) button.setAttribute("aria-pressed", button === target);
  drawCharts();
});

document.addEventListener("DOMContentLoaded", () => {
  drawCharts();
  document.fonts.ready.then(drawCharts);
  new MutationObserver(drawCharts).observe(document.documentElement, { attributeFilter: ["class"] });
});
