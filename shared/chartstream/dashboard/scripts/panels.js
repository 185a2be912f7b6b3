// The tables and lists below the summary cards.

const EVENT_TITLES = {
  coverage_fall: "Coverage fell",
  mix_shift: "The mix shifted",
  new_cluster: "New cluster",
};

const notesColumn = createNumberColumn("Notes", (group) => group.notes);
const createEstimateColumns = (calibration) => [
  {
    title: "Est. F1",
    tooltip: "The estimated F1 of its recent notes",
    classes: "nowrap",
    key: (group) => group.estimated_f1,
    cell: ({ estimated_f1: f1 }) => createMeter(formatScore(f1), f1, getEstimateVariant(f1, calibration)),
  },
  createNumberColumn("Precision", (group) => group.estimated_precision, { format: formatScore }),
  createNumberColumn("Recall", (group) => group.estimated_recall, { format: formatScore }),
];
const coveredColumn = {
  title: "Covered",
  tooltip: "The share of its recent notes that reach the target F1",
  classes: "number",
  key: (group) => group.covered_share,
  cell(group) {
    const { variant, name } = getCoverageBand(group);
    const status = createStatus({ variant, name: formatPercent(group.covered_share) });
    return Object.assign(status, { title: name });
  },
};
const annotatedColumn = createNumberColumn("Annotated", (group) => group.annotated_notes, {
  tooltip: "Annotated notes of this kind that the model was trained on",
});
const createDriftTag = (group) => group.drifting && createTag("drift", "uncovered");
const createNameColumn = (title) => ({
  title,
  key: (group) => group.name,
  cell: (group) => [group.name, createDriftTag(group)],
});

function showPeriods({ timeline, calibration }) {
  const columns = [
    { title: "From", cell: (period) => formatDateTime(period.start) },
    createNumberColumn("First note", (period) => period.first_note),
    notesColumn,
    ...createEstimateColumns(calibration),
    coveredColumn,
  ];
  showTable("periods", columns, timeline.toReversed());
}

function showEvents({ events }) {
  const items = events.map((event, index) =>
    createElement(
      "li",
      createElement("b.letter", getEventLetter(index)),
      createElement(
        "div",
        createElement("b", event.metric ? "Estimated F1 fell" : EVENT_TITLES[event.kind]),
        createElement("span.muted", ` · note ${formatCount(event.note)} · ${formatDateTime(event.time)}`),
        createElement("p", event.summary),
      ),
    ),
  );
  setContent("events", items.length ? items.reverse() : createElement("li.muted", "No drift has been seen."));
}

function showClusters({ clusters, calibration }) {
  const createTags = (cluster) => [
    cluster.born && createTag("new"),
    createDriftTag(cluster),
    cluster.too_few_entities && cluster.annotated_notes > 0 && createTag("few entities"),
  ];
  const columns = [
    {
      title: "Cluster",
      key: (cluster) => cluster.id,
      cell: (cluster) => [createClusterName(cluster), ...createTags(cluster)],
    },
    ...createEstimateColumns(calibration),
    coveredColumn,
    createNumberColumn("Traffic", (cluster) => cluster.share, {
      format: formatPercent,
      tooltip: "Its share of recent notes",
    }),
    notesColumn,
    annotatedColumn,
  ];
  showTable("clusters", columns, clusters, { limit: 10 });
}

function showQueue({ queue }) {
  const formatLocation = ({ place: record, position }) =>
    record ? `Partition ${record.partition}, offset ${record.offset}` : `Input note ${formatCount(position)}`;
  const createTypeLabel = ({ doc_type }) => doc_type && createElement("span.muted", ` · ${doc_type}`);
  const columns = [
    { title: "Note", classes: "nowrap", cell: formatLocation },
    { title: "Why", classes: "prose", cell: (note) => note.reason },
    { title: "From", cell: (note) => [note.source, createTypeLabel(note)] },
    createNumberColumn("Words", (note) => note.words),
    createNumberColumn("Entities", (note) => note.entities),
  ];
  showTable("queue", columns, queue, { limit: 5, empty: "No note is waiting to be annotated." });
}

/** Shows the command that exports the queue of this report file. */
function showExportCommand() {
  const path = decodeURIComponent(location.pathname).replace(/^\/(?=[A-Za-z]:)/, "");
  const file = location.protocol === "file:" ? path : path.split("/").at(-1);
  const quoted = /^[\w./:-]+$/.test(file) ? file : `'${file.replaceAll("'", "'\\''")}'`;
  const options = "--budget 20 --format label-studio --out batch-1";
  setContent("export-command", `chartstream sample INPUT --from-report ${quoted} ${options}`);
}

function showSources({ sources, clusters, source_by_cluster, calibration }) {
  const countsBySource = new Map(sources.map(({ name }) => [name, new Map()]));
  for (const { source, cluster, notes } of source_by_cluster) countsBySource.get(source)?.set(cluster, notes);
  const createClusterColumn = (cluster) => ({
    title: createElement("span", createShape(getCoverageBand(cluster).variant), cluster.id),
    tooltip: `${cluster.name} (${getCoverageBand(cluster).name.toLowerCase()})`,
    classes: "cell",
    cell(source) {
      const notes = countsBySource.get(source.name).get(cluster.id);
      if (!notes) return null;
      const compactCount = notes.toLocaleString("en", { notation: "compact" });
      const heatmapCell = setShare(
        createElement(`span.heatmap-cell.${getCoverageBand(cluster).variant}`, compactCount),
        Math.sqrt(notes / source.notes),
      );
      return Object.assign(heatmapCell, {
        title: `${formatQuantity(notes, "note")} in #${cluster.id} ${cluster.name}`,
      });
    },
  });
  const clusterColumns = clusters.filter((cluster) => cluster.notes > 0).map(createClusterColumn);
  const columns = [createNameColumn("Source"), ...createEstimateColumns(calibration), coveredColumn, notesColumn];
  showTable("sources", [...columns, ...clusterColumns], sources);
}

function showDocumentTypes({ doc_types, calibration }) {
  const columns = [
    createNameColumn("Type"),
    ...createEstimateColumns(calibration),
    coveredColumn,
    notesColumn,
    annotatedColumn,
  ];
  showTable("types", columns, doc_types, { empty: "No note has named its type." });
}

function showYields({ yields }) {
  const select = getElement("yield-by");
  const formatDimension = (by) => (by === "doc_type" ? "document type" : formatIdentifier(by));
  for (const by of new Set(yields.map((row) => row.by))) {
    if (![...select.options].some(({ value }) => value === by))
      select.add(new Option(formatDimension(by), by));
  }
  const rows = yields.filter((row) => row.by === select.value).sort((a, b) => b.per_note - a.per_note);
  const columns = [
    {
      title: "Name",
      key: (row) => row.value,
      cell: (row) => (row.by === "doc_type" ? row.value : formatIdentifier(row.value)),
    },
    notesColumn,
    createNumberColumn("Concepts", (row) => row.concepts),
    {
      title: "Per note",
      classes: "nowrap",
      key: (row) => row.per_note,
      cell: (row) => createMeter(row.per_note.toFixed(1), row.per_note / (rows[0].per_note || 1)),
    },
  ];
  select.parentElement.hidden = !yields.length;
  showTable("yields", columns, rows, { empty: "No concept has been found." });
}

function showCounts({ total, copies, not_counted }) {
  const excludedCounts = Object.entries(not_counted).map(
    ([reason, notes]) => `${formatCount(notes)} ${formatIdentifier(reason)}`,
  );
  setContent(
    "counted",
    `${formatQuantity(total.notes, "note")} counted.`,
    copies > 0 && ` Near-copies, which are excluded from traffic shares and drift: ${formatCount(copies)}.`,
    excludedCounts.length > 0 && ` Not counted as new notes: ${excludedCounts.join(", ")}.`,
  );
}

function showHealth({ health = [], kafka_reachable }) {
  const getReadiness = ({ ready }) => {
    if (!kafka_reachable) return { ...UNSCORED, name: "Unknown" };
    return ready ? { ...COVERED, name: "Ready" } : { ...UNCOVERED, name: "Not ready" };
  };
  const columns = [
    { title: "Service", classes: "nowrap", cell: (row) => row.service },
    { title: "Status", classes: "nowrap", cell: (row) => createStatus(getReadiness(row)) },
    createNumberColumn("Workers", (row) => row.workers),
    createNumberColumn("Lag", (row) => row.lag, { tooltip: "Records that wait in its input topic" }),
    createNumberColumn("Dead letters", (row) => row.dead_letters),
    createNumberColumn("Expired", (row) => row.expired_records, {
      tooltip: "Input records that retention deleted before the service read them",
    }),
  ];
  showTable("health", columns, health, { empty: "Kafka has not answered yet." });
}
