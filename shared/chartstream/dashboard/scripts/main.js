// Entry point: renders the overview embedded in a report, or polls the monitor for it.

const POLL_MILLISECONDS = 3000;

const report = JSON.parse(getElement("report").textContent);
const isLive = report === null;
let state = report;
let paused = false;

function renderPage() {
  if (state === null) return;
  const { overview } = state;
  const empty = !overview?.total.notes;
  getElement("notice").hidden = !empty;
  getElement("traffic").hidden = empty;
  getElement("operations").hidden = false;
  showModelInfo();
  showHealth(state);
  if (overview) showCounts(overview);
  if (empty) return showNotice(overview);
  showSummaryCards(overview, isLive);
  const panels = [
    showEvents,
    showPeriods,
    showClusters,
    showQueue,
    showSources,
    showDocumentTypes,
    showYields,
  ];
  // Charts are drawn last, because their size depends on the adjacent panels.
  for (const showPanel of [...panels, showTimeline, showMap]) showPanel(overview);
}

function showModelInfo() {
  const { overview } = state;
  if (!overview) return;
  const reportTime = new Date(overview.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const timestamp = isLive ? `${paused ? "Paused" : "Updated"} at ${formatTime(overview.time)}` : reportTime;
  setContent("model-info", "Model ", createElement("b", overview.model), ` · ${timestamp}`);
}

function showNotice(overview) {
  const setNotice = (title, ...children) =>
    setContent("notice", createElement("h2", title), createElement("p", children));
  if (!overview)
    setNotice("The monitor is starting", "Coverage will appear once it has read its last snapshot.");
  else if (isLive)
    setNotice("No notes yet", "Send some with ", createElement("code", "chartstream send notes.jsonl"));
  else setNotice("No notes", "The input held no note that could be counted.");
}

function showError(message) {
  getElement("error-banner").hidden = !message;
  // Screen readers announce every write to an alert, even if its text is unchanged.
  if (getElement("error-banner").textContent !== message) setContent("error-banner", message);
}

function describeFaults({ health, kafka_reachable }) {
  if (!kafka_reachable)
    return "Kafka is unreachable. No note is processed, and these figures do not change, until it answers.";
  const unreadyServices = health.filter(({ ready }) => !ready).map(({ service }) => service);
  const faults = health
    .filter((row) => row.expired_records > 0)
    .map(
      (row) =>
        `${formatQuantity(row.expired_records, "record")} expired before the ${row.service} read them.`,
    );
  if (faults.length) faults.push("Resend those notes; chartstream dead-letters --reason expired lists the gaps.");
  if (unreadyServices.length)
    faults.unshift(`Not ready: ${unreadyServices.join(", ")}. New notes wait until every service is.`);
  return faults.join(" ");
}

const serializeWithoutTime = (payload) =>
  JSON.stringify(payload && { ...payload, overview: payload.overview && { ...payload.overview, time: 0 } });

async function refreshState() {
  let payload;
  try {
    payload = await fetchJson("api/overview");
  } catch (error) {
    const age = state?.overview ? ` These figures are from ${formatTime(state.overview.time)}.` : "";
    if (state === null) getElement("notice").hidden = true;
    return showError(`${error.message}${age} Trying again.`);
  }
  showError(describeFaults(payload));
  // Rendering clears the user's text selection, so unchanged data updates only the timestamp.
  const changed = serializeWithoutTime(payload) !== serializeWithoutTime(state);
  state = payload;
  if (changed) renderPage();
  else showModelInfo();
}

async function pollOverview() {
  try {
    if (!paused && (state === null || !document.hidden)) await refreshState();
  } finally {
    setTimeout(pollOverview, POLL_MILLISECONDS);
  }
}

for (const node of document.querySelectorAll(isLive ? "[data-live]" : "[data-report]")) node.hidden = false;
addEventListener("resize", renderPage);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", renderPage);
getElement("yield-by").addEventListener("change", () => showYields(state.overview));
getElement("pause").addEventListener("click", () => {
  paused = !paused;
  setContent("pause", paused ? "Resume" : "Pause");
  renderPage();
});
getElement("tag-form").addEventListener("submit", (event) => {
  event.preventDefault();
  tagNote(state.overview?.clusters ?? []);
});

if (isLive) pollOverview();
else {
  showExportCommand();
  renderPage();
}
