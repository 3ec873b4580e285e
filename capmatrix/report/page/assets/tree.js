// The lines of the grid, from top to bottom: headings, rows, and "Show more" buttons.

const FORMS_AT_ONCE = 100;
const FEW_FORMS = 30;

class Tree {
  // The keys of the open rows, and the titles of the unfolded sections.
  open = new Set();
  #limits = new Map();
  #pinned = new Set();
  #linked = { title: "From the link", rows: [] };

  constructor(filter) {
    this.filter = filter;
    this.tops = rowsIn(filter.sections);
    this.formCount = new Set(this.tops.flatMap((row) => row.listed)).size;
    if (filter.isActive && this.formCount <= FEW_FORMS) this.#openToForms();
  }

  // Open the rows down to their forms, except for a feature that the search found as a whole.
  #openToForms() {
    for (const row of this.tops.filter((top) => !top.core || !this.filter.search.sections)) {
      for (const node of [row, ...row.children]) if (node.kind !== "form") this.open.add(node.key);
    }
  }

  openLike(other) {
    for (const key of other.open) this.open.add(key);
  }

  // A link's row is shown even where the filters would hide it.
  reveal(row) {
    const [top] = row.path;
    if (!this.tops.includes(top) && !this.#linked.rows.includes(top)) this.#linked.rows.push(top);
    for (const step of row.path) this.#pinned.add(step);
    for (const parent of row.path.slice(0, -1)) this.open.add(parent.key);
    const section = this.filter.sections.find(({ parts }) => parts && rowsIn(parts).includes(top));
    if (section) this.open.add(section.title);
  }

  toggle(key) {
    if (!this.open.delete(key)) this.open.add(key);
  }

  showMore(row) {
    this.#limits.set(row, (this.#limits.get(row) ?? FORMS_AT_ONCE) + 2 * FORMS_AT_ONCE);
  }

  *lines(sections = [this.#linked, ...this.filter.sections]) {
    for (const section of sections) {
      if (section.parts || section.rows.length) yield { section };
      for (const row of section.rows ?? []) yield* this.#linesOf(row);
      if (section.parts && this.open.has(section.title)) yield* this.lines(section.parts);
    }
  }

  *#linesOf(row) {
    yield { row };
    if (!this.open.has(row.key)) return;
    const { children } = row;
    const limit = this.#limits.get(row) ?? FORMS_AT_ONCE;
    const shown = children.filter((child, index) => index < limit || this.#pinned.has(child));
    for (const child of shown) yield* this.#linesOf(child);
    if (shown.length < children.length) yield { under: row, more: children.length - shown.length };
  }

  // How much is shown, for the status line.
  get summary() {
    const { filter, tops, formCount } = this;
    if (!tops.length) return filter.comparing && !filter.search.isEmpty ? "" : "Nothing matches.";
    const [shown, forms] = [featureCount(tops), counted(formCount, "form")];
    if (filter.isActive) {
      const verbs = filter.comparing ? ["differs", "differ"] : ["matches", "match"];
      const where = shown ? `, in ${counted(shown, "feature")}` : "";
      return `${forms} ${verbs[Number(formCount > 1)]}${where}`;
    }
    const folded = featureCount(rowsIn(filter.sections.filter((section) => section.parts)));
    if (!folded) return `${counted(shown, "feature")}, ${forms}`;
    return `${shown - folded} features tell GPUs apart; ${folded} more are folded at the end`;
  }
}

function featureCount(rows) {
  return distinct(rows.filter((row) => row.kind === "feature").map((row) => row.name)).length;
}
