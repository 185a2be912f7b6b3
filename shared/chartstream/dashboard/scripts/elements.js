// Shared DOM and formatting helpers. Strings are inserted only as text nodes, never parsed as markup.

const getElement = (id) => document.getElementById(id);

/** Usage: `createElement("p.hint", "text", child)`. Null and false children are omitted. */
function createElement(selector, ...children) {
  const [tagName, ...classes] = selector.split(".");
  const node = document.createElement(tagName);
  if (classes.length) node.classList.add(...classes);
  return replaceChildren(node, children);
}

function replaceChildren(node, children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat()) if (child != null && child !== false) fragment.append(child);
  node.replaceChildren(fragment);
  return node;
}

const setContent = (id, ...children) => replaceChildren(getElement(id), children);

const MISSING_VALUE = "–";
const integerFormat = new Intl.NumberFormat("en");
const formatCount = (number) => (number == null ? MISSING_VALUE : integerFormat.format(number));
const pluralize = (number, noun, pluralNoun = `${noun}s`) => (number === 1 ? noun : pluralNoun);
const formatQuantity = (number, noun, pluralNoun) =>
  `${formatCount(number)} ${pluralize(number, noun, pluralNoun)}`;
const formatScore = (number) => number?.toFixed(2) ?? MISSING_VALUE;
const formatIdentifier = (name) => name?.replaceAll("_", " ") ?? MISSING_VALUE;
const formatTime = (time) => new Date(time).toLocaleTimeString([], { timeStyle: "medium" });
const formatDateTime = (time) =>
  new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

/** Formats a fraction as a percentage, without rounding to 0% or 100%. */
function formatPercent(share) {
  if (share == null) return MISSING_VALUE;
  const rounded = Math.round(share * 100);
  if (rounded === 0 && share > 1e-6) return "<1%";
  return rounded === 100 && share < 1 - 1e-6 ? ">99%" : `${rounded}%`;
}

const COVERED = { variant: "covered", name: "Covered", minShare: 0.8, range: "80% or more" };
const PARTLY_COVERED = { variant: "partly", name: "Partly", minShare: 0.5, range: "50 to 80%" };
const UNCOVERED = { variant: "uncovered", name: "Not covered", minShare: 0, range: "under 50%" };
const UNSCORED = { variant: "idle", name: "Not scored" };
const BANDS = [COVERED, PARTLY_COVERED, UNCOVERED];

const getCoverageBand = ({ covered_share }) =>
  covered_share == null ? UNSCORED : BANDS.find((band) => covered_share >= band.minShare);

const NEAR_TARGET_MARGIN = 0.05;

/** Returns the color variant of an estimate, which depends on the target and not on the covered share. */
function getEstimateVariant(f1, calibration) {
  if (f1 == null || !calibration) return UNSCORED.variant;
  if (f1 >= calibration.target_f1) return COVERED.variant;
  return (f1 >= calibration.target_f1 - NEAR_TARGET_MARGIN ? PARTLY_COVERED : UNCOVERED).variant;
}

const createShape = (variant) => createElement(`i.shape.${variant}`);
const createStatus = ({ variant, name }) => createElement("span.status", createShape(variant), name);
const createTag = (text, variant = "plain") => createElement(`span.tag.${variant}`, text);
const createClusterName = ({ id, name }) =>
  createElement("span.name", createElement("small", `#${id} `), name);

function setShare(node, share) {
  node.style.setProperty("--share", share ?? 0);
  return node;
}

const createBar = (share, variant) =>
  createElement(`span.bar.${variant}`, setShare(createElement("i"), share));
const createMeter = (text, share, variant = "plain") =>
  createElement("span.meter", createElement("span", text), createBar(share, variant));
