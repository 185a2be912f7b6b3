// The form that tags a pasted note. No other part of the page displays note text.

/** Fetches JSON from a path relative to this page, so that a proxy can mount the monitor at any prefix. */
async function fetchJson(path, options = {}) {
  const url = new URL(path, location.origin + location.pathname);
  const response = await fetch(url, { ...options, signal: AbortSignal.timeout(20_000) }).catch(() => {
    throw new Error("The monitor does not answer.");
  });
  if (response.ok) return response.json();
  const hasMessage = response.status < 500 && response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(
    hasMessage ? (await response.text()).trim() : `The monitor answered with error ${response.status}.`,
  );
}

let latestRequestId = 0;

async function tagNote(clusters) {
  const text = getElement("note").value;
  const requestId = ++latestRequestId;
  getElement("tag-result").hidden = true;
  setContent("tag-status", createElement("span.muted", "Reading…"));
  try {
    const result = await fetchJson("api/tag", { method: "POST", body: text });
    if (requestId === latestRequestId) showTagResult(result, clusters);
  } catch (error) {
    if (requestId === latestRequestId)
      setContent("tag-status", createStatus({ ...UNCOVERED, name: "Not read" }), error.message);
  }
}

/** `text` is the plain text that the offsets refer to. For RTF or HTML, it is not the pasted text. */
function showTagResult({ text, entities, cluster, coverage }, clusters) {
  const nearest = clusters.find(({ id }) => id === cluster?.id);
  getElement("tag-result").hidden = false;
  setContent(
    "tag-status",
    createElement("b", formatQuantity(entities.length, "entity", "entities")),
    coverage && [
      createStatus(coverage.covered ? COVERED : UNCOVERED),
      createElement("span", `estimated F1 ${formatScore(coverage.estimated_f1)}`),
    ],
    nearest && createClusterName(nearest),
  );
  setContent("highlighted-text", highlightEntities(text, entities));
  const createTextColumn = (title, field) => ({
    title,
    classes: "nowrap",
    cell: (entity) => formatIdentifier(entity[field]),
  });
  const columns = [
    { title: "Entity", cell: (entity) => entity.text },
    createTextColumn("Label", "label"),
    {
      title: "Affirmed",
      classes: "nowrap",
      cell: ({ affirmed }) => (affirmed == null ? MISSING_VALUE : affirmed ? "yes" : "no"),
    },
    createTextColumn("Negation", "negation"),
    createTextColumn("Temporality", "temporality"),
    createTextColumn("Experiencer", "experiencer"),
    createTextColumn("Status", "status"),
    { title: "Modifiers", cell: (entity) => createLines(entity.modifiers, formatModifier) },
    { title: "Codes", classes: "nowrap", cell: (entity) => createLines(entity.concepts, formatConcept) },
    { title: "Cue", classes: "nowrap", cell: (entity) => entity.cue ?? MISSING_VALUE },
    createTextColumn("Section", "section"),
    createNumberColumn("Confidence", (entity) => entity.confidence, { format: formatScore }),
  ];
  showTable("entities", columns, entities, { limit: 15, empty: "No entity was found." });
}

const formatModifier = ({ type, text }) => `${formatIdentifier(type)}: ${text}`;
const formatConcept = ({ system, code }) => (system ? `${system} ${code}` : code);
const createLines = (items, formatItem) =>
  items?.length ? items.map((item) => createElement("div", formatItem(item))) : MISSING_VALUE;

function highlightEntities(text, entities) {
  // Entity offsets are in code points, whereas string indexes are in UTF-16 code units.
  const characters = Array.from(text);
  const sliceText = (start, end) => characters.slice(start, end).join("");
  const nodes = [];
  let offset = 0;
  for (const entity of entities) {
    const mark = createElement(
      entity.affirmed === false ? "mark.unaffirmed" : "mark",
      sliceText(entity.start, entity.end),
    );
    const nonDefaultValues = [entity.negation, entity.temporality, entity.experiencer].filter(
      (value) => value && !["found", "recent", "patient"].includes(value),
    );
    mark.dataset.label = entity.label;
    mark.dataset.caption = [entity.label, ...nonDefaultValues, entity.status, entity.allergen && "allergen"]
      .filter(Boolean)
      .map(formatIdentifier)
      .join(" · ");
    nodes.push(sliceText(offset, entity.start), mark);
    offset = entity.end;
  }
  return [...nodes, sliceText(offset)];
}
