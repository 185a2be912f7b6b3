// The calibration notice, and four summary cards: estimated F1, uncovered clusters, drift and the queue.

const MAX_LISTED_ITEMS = 3;
const DAY_MILLISECONDS = 24 * 60 * 60 * 1000;

const createFigure = (value, caption, variant) =>
  createElement("p.figure", createElement(variant ? `b.${variant}` : "b", value), ` ${caption}`);
const createDetail = (...children) => createElement("p.detail", children);

function showSummaryCards(overview, isLive) {
  showAccuracyCard(overview, isLive);
  showCalibration(overview);
  showGapsCard(overview);
  showDriftCard(overview, isLive);
  showQueueCard(overview);
}

function showAccuracyCard({ today, total, calibration }, isLive) {
  // `today` is not time-decayed. `total` is, so its fraction cannot be converted to a note count.
  const isExact = isLive ? today.notes > 0 : today.notes === total.notes;
  const traffic = isExact ? today : total;
  const { notes, covered_share, estimated_f1, estimated_precision, estimated_recall } = traffic;
  const variant = getEstimateVariant(estimated_f1, calibration);
  const scope = !isExact ? "of recent notes" : isLive ? "of the last 24 hours" : "of notes";
  const counts = ` (${formatCount(Math.round(notes * covered_share))} of ${formatQuantity(notes, "note")})`;
  const caption =
    estimated_f1 == null
      ? "no note has an estimate"
      : `precision ${formatScore(estimated_precision)}, recall ${formatScore(estimated_recall)}`;
  setContent(
    "summary-covered",
    createFigure(formatScore(estimated_f1), caption, variant),
    createBar(estimated_f1, variant),
    createDetail(`Covered: ${formatPercent(covered_share)} ${scope}`, isExact && counts, "."),
  );
}

function showCalibration({ calibration, total }) {
  getElement("calibration").hidden = !calibration || total.estimated_f1 == null;
  if (!calibration) return;
  const { origin, target_f1, measurement } = calibration;
  const explanation =
    origin === "site"
      ? [
          createStatus({ ...COVERED, name: "Calibrated at this site." }),
          `On ${formatQuantity(measurement.note_count, "note")}. The estimate for all notes is within `,
          `${formatScore(measurement.estimate_margin)} of their F1, with 90% confidence.`,
        ]
      : [
          createStatus({ ...PARTLY_COVERED, name: "Not calibrated at this site." }),
          "The estimates assume the model's own annotation conventions. To check yours, run ",
          createElement("code", "chartstream sample --audit"),
          ", then ",
          createElement("code", "chartstream calibrate"),
          ".",
        ];
  setContent("calibration", explanation, ` A note is covered from an estimated F1 of ${formatScore(target_f1)}.`);
}

function showGapsCard({ clusters }) {
  const active = clusters.filter((cluster) => getCoverageBand(cluster) !== UNSCORED);
  const gaps = active.filter((cluster) => getCoverageBand(cluster) === UNCOVERED);
  const partly = active.filter((cluster) => getCoverageBand(cluster) === PARTLY_COVERED);
  const leastCovered = [...gaps, ...partly].slice(0, MAX_LISTED_ITEMS);
  const caption = `of ${formatQuantity(active.length, "cluster")}${partly.length ? `, and ${partly.length} partly` : ""}`;
  const createItem = (cluster) =>
    createElement(
      "li",
      createShape(getCoverageBand(cluster).variant),
      createClusterName(cluster),
      createElement(
        "span.muted",
        cluster.estimated_f1 != null && `F1 ${formatScore(cluster.estimated_f1)} · `,
        `${formatPercent(cluster.share)} of traffic`,
      ),
    );
  if (!active.length)
    return setContent(
      "summary-gaps",
      createFigure(MISSING_VALUE, ""),
      createDetail("This model has scored no note yet."),
    );
  setContent(
    "summary-gaps",
    createFigure(formatCount(gaps.length), caption),
    leastCovered.length
      ? createElement(
          "ul",
          leastCovered.map((cluster) => createItem(cluster)),
        )
      : createDetail("Every cluster with traffic is covered."),
  );
}

function showDriftCard({ events, time }, isLive) {
  const recent = isLive
    ? events.filter((event) => new Date(time) - new Date(event.time) < DAY_MILLISECONDS)
    : events;
  // A coverage fall degrades the current results, so it takes priority over later events.
  const primaryEvent = recent.findLast(({ kind }) => kind === "coverage_fall") ?? events.at(-1);
  setContent(
    "summary-changes",
    createFigure(
      formatCount(recent.length),
      pluralize(recent.length, "drift event") + (isLive ? " in 24 hours" : ""),
    ),
    primaryEvent
      ? createDetail(
          !recent.length && createElement("span.muted", `${formatDateTime(primaryEvent.time)}: `),
          primaryEvent.summary,
        )
      : createDetail("No fall in estimated F1 or change in the mix of notes has been seen."),
  );
}

function showQueueCard({ queue }) {
  const noteCounts = new Map();
  for (const { source, doc_type } of queue) {
    const kind = doc_type ? `${source} · ${doc_type}` : source;
    noteCounts.set(kind, (noteCounts.get(kind) ?? 0) + 1);
  }
  const mostCommon = [...noteCounts].sort(([, a], [, b]) => b - a).slice(0, MAX_LISTED_ITEMS);
  const createItem = ([kind, notes]) =>
    createElement(
      "li",
      createElement("span.name", kind),
      createElement("span.muted", formatQuantity(notes, "note")),
    );
  setContent(
    "summary-queue",
    createFigure(formatCount(queue.length), `${pluralize(queue.length, "note")} in the queue`),
    queue.length
      ? createElement("ul", mostCommon.map(createItem))
      : createDetail("No note is waiting to be annotated."),
  );
}
