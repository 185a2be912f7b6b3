// The table component. Sort order, expansion and keyboard focus persist across updates.

const tables = new Map();

/**
 * A column has a `title` and a `cell(row)`. `key(row)` makes it sortable; `classes` are its CSS classes.
 * The first column is the row header. Only `limit` rows are displayed until the user expands the table.
 */
function showTable(id, columns, rows, { limit = 8, empty = "Nothing yet." } = {}) {
  if (!tables.has(id)) tables.set(id, new Table(getElement(id)));
  Object.assign(tables.get(id), { columns, rows, limit, empty }).renderTable();
}

class Table {
  order = null;
  expanded = false;

  constructor(container) {
    this.scroller = createElement("div.scroller");
    this.expandButton = createElement("button.expand");
    this.expandButton.addEventListener("click", () => {
      this.expanded = !this.expanded;
      this.renderTable();
    });
    this.scrollHint = createElement("p.scroll-hint", "Scroll sideways for more columns →");
    container.role = "group";
    container.append(this.scroller, this.scrollHint, this.expandButton);
  }

  renderTable() {
    const { scrollLeft } = this.scroller;
    const focused = this.scroller.querySelector("button:focus")?.textContent;
    const rows = this.getSortedRows().slice(0, this.expanded ? undefined : this.limit);
    const table = createElement(
      "table",
      createElement(
        "thead",
        createElement(
          "tr",
          this.columns.map((column) => this.createHeader(column)),
        ),
      ),
      createElement(
        "tbody",
        rows.map((row) => this.createRow(row)),
      ),
    );
    this.scroller.replaceChildren(rows.length ? table : createElement("p.empty", this.empty));
    const overflows = this.scroller.scrollWidth > this.scroller.clientWidth;
    this.scroller.tabIndex = overflows ? 0 : -1;
    this.scroller.scrollLeft = scrollLeft;
    this.scrollHint.hidden = !overflows;
    this.expandButton.hidden = this.rows.length <= this.limit;
    this.expandButton.textContent = this.expanded
      ? `Show the first ${this.limit}`
      : `Show all ${formatCount(this.rows.length)}`;
    const buttons = [...table.querySelectorAll("button")];
    buttons.find((button) => button.textContent === focused)?.focus({ preventScroll: true });
  }

  getSortedRows() {
    const column = this.columns.find(({ title }) => title === this.order?.title);
    if (!column) return this.rows;
    const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b) : a - b);
    const rowsWithKey = this.rows.filter((row) => column.key(row) != null);
    rowsWithKey.sort((a, b) => this.order.sign * compare(column.key(a), column.key(b)));
    return [...rowsWithKey, ...this.rows.filter((row) => column.key(row) == null)];
  }

  createHeader({ title, key, classes = "text", tooltip }) {
    const heading = createElement(`th.${classes}`, key ? createElement("button", title) : title);
    heading.scope = "col";
    if (tooltip) heading.title = tooltip;
    if (title === this.order?.title) heading.ariaSort = this.order.sign > 0 ? "ascending" : "descending";
    heading.querySelector("button")?.addEventListener("click", () => {
      const firstSign = typeof key(this.rows[0]) === "string" ? 1 : -1;
      this.order = { title, sign: title === this.order?.title ? -this.order.sign : firstSign };
      this.renderTable();
    });
    return heading;
  }

  createRow(row) {
    const cells = this.columns.map(({ cell, classes = "text" }, index) =>
      createElement(`${index ? "td" : "th"}.${classes}`, cell(row)),
    );
    cells[0].scope = "row";
    return createElement("tr", cells);
  }
}

/** Creates a sortable numeric column. */
function createNumberColumn(title, key, { format = formatCount, classes = "number", tooltip } = {}) {
  return { title, key, classes, tooltip, cell: (row) => format(key(row)) };
}
