// Shared Chart.js helpers. Each chart's data is also in a table on the page.

const getColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function drawChart(id, description, configuration) {
  Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: getColor("muted") });
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  Chart.defaults.plugins.legend.display = false;
  Chart.defaults.plugins.tooltip.displayColors = false;
  getElement(id).ariaLabel = description;
  const chart = Chart.getChart(id);
  if (chart) Object.assign(chart, { data: configuration.data, options: configuration.options }).update();
  else new Chart(id, configuration);
}

function drawCenteredText(context, text, x, y, variant) {
  const font = `600 11px ${Chart.defaults.font.family}`;
  Object.assign(context, { font, fillStyle: getColor(variant), textAlign: "center", textBaseline: "middle" });
  context.fillText(text, x, y + 0.5);
}
