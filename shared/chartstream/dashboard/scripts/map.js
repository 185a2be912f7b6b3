// The cluster map. Area encodes traffic; shape and color both encode coverage.

// `radiusScale` is the radius at which each shape has the area of a unit circle.
const MAP_SHAPES = {
  covered: { pointStyle: "circle", radiusScale: 1 },
  partly: { pointStyle: "rectRot", radiusScale: 1.25 },
  uncovered: { pointStyle: "triangle", radiusScale: 1.55 },
};

function showMap({ clusters }) {
  const { clientWidth: width, clientHeight: height } = getElement("map").parentElement;
  // The shapes fill about a sixth of the map, subject to a maximum radius for the largest.
  const maxShare = Math.max(...clusters.map((cluster) => cluster.share));
  const scale = Math.min(Math.sqrt((width * height) / (6 * Math.PI)), 40 / Math.sqrt(maxShare));
  const points = clusters
    .filter((cluster) => getCoverageBand(cluster) !== UNSCORED)
    .map((cluster) => {
      const { variant } = getCoverageBand(cluster);
      const r = Math.max(10, scale * Math.sqrt(cluster.share)) * MAP_SHAPES[variant].radiusScale;
      return { x: cluster.x * width, y: cluster.y * height, r, variant, cluster };
    });
  resolveOverlaps(points, width, height);
  const dataset = {
    data: points,
    pointStyle: points.map(({ variant }) => MAP_SHAPES[variant].pointStyle),
    backgroundColor: points.map(({ variant }) => `${getColor(variant)}38`),
    borderColor: points.map(({ variant }) => getColor(variant)),
    borderWidth: 1.5,
    hoverRadius: 2,
    clip: false,
  };
  const formatLabel = ({ raw: { cluster } }) => [
    `Estimated F1 ${formatScore(cluster.estimated_f1)}`,
    `${formatPercent(cluster.share)} of traffic, ${formatPercent(cluster.covered_share)} covered`,
    formatQuantity(cluster.annotated_notes, "annotated note"),
  ];
  const formatTitle = ([
    {
      raw: { cluster },
    },
  ]) => `#${cluster.id} ${cluster.name}`;
  drawChart(
    "map",
    `A map of ${formatQuantity(points.length, "cluster")}. The table of clusters has their figures.`,
    {
      type: "bubble",
      data: { datasets: [dataset] },
      plugins: [{ id: "numbers", afterDatasetsDraw: drawClusterIds }],
      options: {
        layout: { autoPadding: false },
        scales: { x: { display: false, min: 0, max: width }, y: { display: false, min: 0, max: height } },
        plugins: { tooltip: { callbacks: { title: formatTitle, label: formatLabel } } },
      },
    },
  );
  setContent(
    "legend",
    BANDS.map(({ variant, name, range }) =>
      createElement("li", createStatus({ variant, name: `${name}: ${range}` })),
    ),
  );
}

/** Moves shapes apart and inside the bounds, so that every label is legible. */
function resolveOverlaps(points, width, height) {
  for (let iteration = 0; iteration < 80; iteration++) {
    for (const [index, point] of points.entries()) {
      for (const other of points.slice(0, index)) {
        const overlap = point.r + other.r + 1 - Math.hypot(point.x - other.x, point.y - other.y);
        if (overlap <= 0) continue;
        const angle = Math.atan2(point.y - other.y, point.x - other.x) || index;
        const [dx, dy] = [(Math.cos(angle) * overlap) / 2, (Math.sin(angle) * overlap) / 2];
        Object.assign(point, { x: point.x + dx, y: point.y + dy });
        Object.assign(other, { x: other.x - dx, y: other.y - dy });
      }
    }
    for (const point of points) {
      point.x = Math.max(point.r + 2, Math.min(point.x, width - point.r - 2));
      point.y = Math.max(point.r + 2, Math.min(point.y, height - point.r - 2));
    }
  }
}

function drawClusterIds(chart) {
  for (const [index, { x, y }] of chart.getDatasetMeta(0).data.entries()) {
    drawCenteredText(chart.ctx, chart.data.datasets[0].data[index].cluster.id, x, y, "text");
  }
}
