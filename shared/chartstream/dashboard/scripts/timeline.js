// The chart of estimated F1 and coverage over time, with a lettered marker at each drift event.

const TARGET_STEP_COUNT = 48;

const getEventLetter = (index) => String.fromCharCode(65 + (index % 26));

/** Merges short periods to reduce noise. Each step's `x` is the number of notes before it. */
function mergePeriods(timeline, notes) {
  const steps = [];
  for (const period of timeline) {
    const last = steps.at(-1);
    if (!last || last.notes >= notes / TARGET_STEP_COUNT) {
      steps.push({
        x: last ? last.x + last.notes : 0,
        start: period.start,
        notes: 0,
        covered: 0,
        weight: 0,
        f1Sum: 0,
      });
    }
    const step = steps.at(-1);
    step.notes += period.notes;
    step.covered += period.notes * period.covered_share;
    step.weight += period.estimate_weight;
    step.f1Sum += period.estimate_weight * (period.estimated_f1 ?? 0);
  }
  return steps.map((step) => ({
    ...step,
    y: step.weight ? step.f1Sum / step.weight : null,
    coveredShare: step.covered / step.notes,
  }));
}

/** The x-axis counts notes, not time, so that bursts and idle periods do not distort the chart. */
function showTimeline({ timeline, events }) {
  const countNotesBefore = (note) =>
    timeline.reduce((sum, { first_note, notes }) => sum + Math.max(0, Math.min(notes, note - first_note)), 0);
  const end = countNotesBefore(Infinity);
  const steps = mergePeriods(timeline, end);
  const points = steps.length ? [...steps, { ...steps.at(-1), x: end }] : [];
  const markers = events.map(({ note }, index) => ({
    noteIndex: countNotesBefore(note),
    letter: getEventLetter(index),
  }));
  const useTimeLabels = new Date(steps.at(-1)?.start) - new Date(steps[0]?.start) > 10 * 60 * 1000;
  const formatTimeTick = (x) => formatDateTime(steps.findLast((step) => step.x <= x).start);
  const lineStyle = { data: points, stepped: true, pointRadius: 0, borderWidth: 2, clip: 4 };
  const datasets = [
    {
      ...lineStyle,
      borderColor: getColor("covered"),
      backgroundColor: `${getColor("covered")}1c`,
      fill: true,
    },
    { ...lineStyle, borderColor: getColor("idle"), borderDash: [2, 2], parsing: { yAxisKey: "coveredShare" } },
  ];

  drawChart(
    "timeline",
    `Estimated F1 went from ${formatScore(steps[0]?.y)} to ${formatScore(steps.at(-1)?.y)}.`,
    {
      type: "line",
      data: { datasets, markers: markers.filter(({ noteIndex }) => noteIndex > 0) },
      plugins: [{ id: "events", afterDatasetsDraw: drawEventMarkers }],
      options: {
        layout: { padding: { top: 24, right: 10 } },
        interaction: { mode: "index", intersect: false },
        scales: {
          x: {
            type: "linear",
            min: 0,
            max: end,
            grid: { display: false },
            border: { color: getColor("line") },
            title: { display: !useTimeLabels, text: "Notes, in order of arrival", padding: 0 },
            ticks: {
              precision: 0,
              maxRotation: 0,
              maxTicksLimit: 8,
              includeBounds: false,
              callback: useTimeLabels ? formatTimeTick : formatCount,
              align: "inner",
            },
          },
          y: {
            min: 0,
            max: 1,
            grid: { color: getColor("line"), drawTicks: false },
            border: { display: false },
            ticks: { stepSize: 0.25, padding: 8, callback: formatScore },
          },
        },
        plugins: {
          tooltip: {
            callbacks: {
              title: ([{ raw }]) => `${formatQuantity(raw.notes, "note")} from ${formatDateTime(raw.start)}`,
              label: ({ raw, datasetIndex }) =>
                datasetIndex ? `${formatPercent(raw.coveredShare)} covered` : `Estimated F1 ${formatScore(raw.y)}`,
            },
          },
        },
      },
    },
  );
}

function drawEventMarkers({ ctx: context, chartArea: area, scales, data }) {
  context.save();
  context.setLineDash([3, 3]);
  context.strokeStyle = getColor("muted");
  let nextFreeX = -Infinity;
  for (const { noteIndex, letter } of data.markers) {
    const x = scales.x.getPixelForValue(noteIndex);
    // Overlapping markers are shifted right.
    const markerX = Math.max(x, nextFreeX);
    context.stroke(new Path2D(`M${x} ${area.bottom}V${area.top}`));
    if (markerX > Math.min(x + 60, area.right + 1)) continue;
    context.fillStyle = getColor("text");
    context.beginPath();
    context.arc(markerX, area.top - 13, 9, 0, 2 * Math.PI);
    context.fill();
    drawCenteredText(context, letter, markerX, area.top - 13, "card");
    nextFreeX = markerX + 19;
  }
  context.restore();
}
