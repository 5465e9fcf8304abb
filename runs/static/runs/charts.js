// Draws each <canvas data-chart="kind" data-source="id of a json_script">. The figures all come from the server.

const themeColour = (name) => getComputedStyle(document.body).getPropertyValue(name);
const seriesColour = (index) => themeColour(`--series-${index % 8}`);
const rounded = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

// A point with `interval: [low, high]` gets a whisker.
const whiskers = {
  id: "whiskers",
  afterDatasetsDraw(chart) {
    const { ctx, scales } = chart;
    ctx.save();
    ctx.strokeStyle = themeColour("--muted");
    ctx.lineWidth = 1.25;
    chart.data.datasets.forEach((dataset, index) => {
      if (!chart.isDatasetVisible(index)) return;
      chart.getDatasetMeta(index).data.forEach(({ x }, position) => {
        const interval = dataset.data[position].interval;
        if (!interval) return;
        const [low, high] = interval.map((value) => scales.y.getPixelForValue(value));
        ctx.stroke(new Path2D(`M${x} ${low}V${high}M${x - 4} ${low}h8M${x - 4} ${high}h8`));
      });
    });
    ctx.restore();
  },
};

function describePoint({ dataset, raw }) {
  const interval = raw.interval ? ` (95% interval ${raw.interval.map(rounded).join(" to ")})` : "";
  return `${raw.label ?? dataset.label}: ${rounded(raw.y)}${interval}`;
}

function chartOptions({ x = {}, y = {}, legend = false, ...rest }) {
  return {
    animation: false,
    maintainAspectRatio: false,
    layout: { padding: { top: 8, right: 8 } },
    datasets: { bar: { maxBarThickness: 48, borderRadius: 4 }, scatter: { clip: false }, line: { clip: false } },
    scales: {
      x: { grid: { display: false }, ...x },
      y: { min: 0, max: 100, border: { display: false }, grid: { color: themeColour("--line") }, ticks: { maxTicksLimit: 6 }, ...y },
    },
    plugins: {
      legend: { display: legend, position: "bottom", labels: { usePointStyle: true, boxHeight: 7 } },
      tooltip: { callbacks: { label: describePoint } },
    },
    ...rest,
  };
}

// Positions, not names, place the bars: a run may hold the same model twice.
const byModel = (models) => ({ type: "category", labels: models.map(({ label }, index) => models.findIndex((other) => other.label === label) === index ? label : `${label} #${index + 1}`) });

function barsOf(models, value, interval, y) {
  const x = byModel(models);
  const data = models.map((model, index) => ({ x: x.labels[index], y: model[value], interval: model[interval], label: model.label }));
  const backgroundColor = models.map((_, index) => `${seriesColour(index)}b3`);
  return { type: "bar", data: { datasets: [{ data, backgroundColor }] }, options: chartOptions({ x, y }) };
}

const chartKinds = {
  score: (models) => barsOf(models, "score", "interval"),
  passRate: (models) => barsOf(models, "passRate", "passRateInterval", { ticks: { maxTicksLimit: 6, callback: (value) => `${value}%` } }),
  usage(models, canvas) {
    const pressed = canvas.closest("figure").querySelector("[data-usage][aria-pressed=true]").dataset;
    const datasets = models.map((model, index) => ({
      label: model.label,
      data: model.score === null || model[pressed.usage] === null ? [] : [{ x: model[pressed.usage], y: model.score, interval: model.interval }],
      backgroundColor: seriesColour(index),
      pointRadius: 6,
      pointHoverRadius: 8,
    }));
    const x = { beginAtZero: true, grace: "10%", ticks: { maxTicksLimit: 6 }, title: { display: true, text: pressed.axis } };
    return { type: "scatter", data: { datasets }, options: chartOptions({ x, legend: true }) };
  },
  ratings(models) {
    const x = byModel(models);
    const series = { correctness: "Correctness", efficiency: "Judged efficiency", measured: "Measured efficiency" };
    const datasets = Object.entries(series).map(([key, label], index) => ({
      label,
      data: models.map((model, position) => ({ x: x.labels[position], y: model[key] })),
      backgroundColor: ["#475569", "#38bdf8", "#cbd5e1"][index],
    }));
    const y = { title: { display: true, text: "% of the best possible" } };
    return { type: "bar", data: { datasets }, options: chartOptions({ x, y, legend: true }) };
  },
  history({ runs, series }) {
    const datasets = series.map(({ label, points }, index) => ({
      label,
      data: points,
      borderColor: seriesColour(index),
      backgroundColor: seriesColour(index),
      borderWidth: 2,
      pointRadius: 4,
    }));
    const ticks = { stepSize: 1, maxRotation: 0, maxTicksLimit: 6, callback: (position) => runs[position]?.date };
    const options = chartOptions({
      x: { type: "linear", min: 0, max: runs.length - 1, offset: true, ticks },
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
  new MutationObserver(drawCharts).observe(document.documentElement, { attributeFilter: ["class"] });
});
