// The grid in the document, and how the keyboard moves in it.

const PAGE_ROWS = 15;
const EDGE_PIXELS = 10;
const MOST_WIDE_COLUMNS = 6;

// The head and the rows each scroll sideways by themselves. So the document is never wider than a
// phone's screen, and the head can still stick to its top.
function scrollTogether(...boxes) {
  const seen = new Map();
  for (const [box, other] of [boxes, boxes.toReversed()]) {
    box.addEventListener("scroll", () => {
      // Answering the echo of a scroll would stop a swipe short.
      if (seen.get(box) === box.scrollLeft) return;
      other.scrollLeft = box.scrollLeft;
      for (const it of boxes) seen.set(it, it.scrollLeft);
    });
  }
}

class Grid {
  #lines = new WeakMap();
  #elements = new Map();
  #tabStop;
  // Creating cells takes most of the time, so a row gets them only when it nears the screen.
  #unfilled = new Map();
  #observer = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && this.#fill(entry.target)),
    { rootMargin: "50% 0px" },
  );

  // `linkTo` gives a row's address.
  constructor(linkTo) {
    this.root = document.getElementById("grid");
    this.head = document.getElementById("head");
    this.body = document.getElementById("rows");
    this.linkTo = linkTo;
    this.body.addEventListener("focusin", ({ target }) => this.#setTabStop(target));
    this.body.addEventListener("mouseover", ({ target }) => this.#addTooltip(target));
    scrollTogether(this.head, this.body);
    window.addEventListener("beforeprint", () => {
      for (const line of this.#unfilled.keys()) this.#fill(line);
    });
  }

  show(tree) {
    const { shown, search } = tree.filter;
    const [before, left] = [this.tree?.filter.shown, this.head.scrollLeft];
    this.tree = tree;
    this.#elements.clear();
    this.#unfilled.clear();
    this.#observer.disconnect();
    this.isWide = shown.length <= MOST_WIDE_COLUMNS;
    this.root.classList.toggle("wide", this.isWide);
    this.root.style.setProperty("--columns", shown.length);
    this.starts = new Set(runsOfGpus(shown).map(([first]) => first));
    this.head.replaceChildren(...columnHeads(tree.filter, this.isWide));
    this.body.replaceChildren();
    this.update();
    this.#scrollTo(before?.join() === shown.join() ? left : this.#startingOffset());
    this.scrollToColumn(columnOf.get(search.refusedOn));
  }

  // Targets that the newest CUDA release no longer builds start out of sight, if room is short.
  #startingOffset() {
    const { shown } = this.tree.filter;
    const isCurrent = (column) => claims.releases.at(-1) in (data.building[column]?.drivers ?? {});
    const offsets = shown.slice(0, shown.findIndex(isCurrent) + 1).map((it) => this.#offsetOf(it));
    return offsets.findLast((it) => it <= this.head.scrollWidth - this.head.clientWidth) ?? 0;
  }

  #scrollTo(left) {
    this.head.scrollLeft = this.body.scrollLeft = left;
  }

  #headOf(column) {
    const index = this.tree.filter.shown.indexOf(column);
    return index < 0 ? undefined : this.head.lastChild.children[index + 1];
  }

  // How far to scroll for a column to be the first after the names.
  #offsetOf(column) {
    const head = this.#headOf(column);
    return head ? head.offsetLeft - this.head.lastChild.firstChild.offsetWidth : 0;
  }

  // Scroll sideways no further than it takes to show a column.
  scrollToColumn(column) {
    const head = this.#headOf(column);
    if (!head) return;
    const least = head.offsetLeft + head.offsetWidth + EDGE_PIXELS - this.head.clientWidth;
    this.#scrollTo(Math.min(Math.max(this.head.scrollLeft, least), this.#offsetOf(column)));
  }

  // Lines that stay are not touched, so that the focus and the scroll position stay too.
  update() {
    const wanted = [...this.tree.lines()].map((line) => this.#elementOf(line));
    const kept = new Set(wanted);
    for (const old of [...this.body.children]) if (!kept.has(old)) old.remove();
    let next = this.body.firstChild;
    for (const line of wanted) {
      if (line === next) next = next.nextSibling;
      else this.body.insertBefore(line, next);
    }
    this.root.hidden = !wanted.length;
    document.documentElement.style.scrollPaddingTop = `${this.head.offsetHeight + 4}px`;
    this.#fillScreen(wanted);
    if (!this.#tabStop?.isConnected) this.#setTabStop(this.body.querySelector("[tabindex]"));
  }

  // The line that a cell or a name is in, with the cell's column.
  placeOf(target) {
    const line = target.closest("#rows > *");
    const index = line ? [...line.children].indexOf(target.closest(".cell")) : -1;
    return { ...this.#lines.get(line), column: this.tree.filter.shown[index - 1] };
  }

  // The element of a cell, or of the row's name if that column is not shown.
  at(row, column) {
    const line = this.#fill(this.#elements.get(row));
    const index = this.tree.filter.shown.indexOf(column);
    return index < 0 ? line?.querySelector("[tabindex]") : line?.children[index + 1];
  }

  // A column's head can be marked without a cell, as for the target that an error names.
  select(row, column, hasCell) {
    for (const selected of this.root.querySelectorAll("[aria-selected]")) {
      selected.removeAttribute("aria-selected");
    }
    const head = this.#headOf(column);
    const cell = head && hasCell ? this.at(row, column) : undefined;
    for (const node of [this.#elements.get(row), head, cell]) {
      node?.setAttribute("aria-selected", true);
    }
  }

  focus(target = this.#tabStop) {
    if (!target) return;
    const { scrollLeft } = this.body;
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block: "nearest" });
    this.#scrollTo(scrollLeft);
    this.scrollToColumn(this.placeOf(target).column);
  }

  // Move the focus as the key asks. Returns false if it is not a navigation key.
  move(from, key, ctrlKey) {
    const lines = [...this.body.children].filter((line) => !line.matches(".heading"));
    const stops = (line) => [...this.#fill(line).querySelectorAll("[tabindex]")];
    const line = from.closest("#rows > *");
    const [y, x] = [lines.indexOf(line), stops(line).indexOf(from)];
    const to = {
      ArrowLeft: [y, x - 1],
      ArrowRight: [y, x + 1],
      ArrowUp: [y - 1, x],
      ArrowDown: [y + 1, x],
      PageUp: [y - PAGE_ROWS, x],
      PageDown: [y + PAGE_ROWS, x],
      Home: ctrlKey ? [0, 0] : [y, 0],
      End: ctrlKey ? [Infinity, x] : [y, Infinity],
    }[key];
    const nearest = (items, index) => items[Math.max(0, Math.min(index, items.length - 1))];
    if (to) this.focus(nearest(stops(nearest(lines, to[0])), to[1]));
    return Boolean(to);
  }

  // Fill the visible lines now. The observer would be a frame late, and the grid would flicker.
  #fillScreen(lines) {
    const isShown = (line) => {
      const { top, bottom } = line.getBoundingClientRect();
      return bottom > 0 && top < window.innerHeight;
    };
    lines.filter(isShown).forEach((line) => this.#fill(line));
  }

  #fill(line) {
    const row = this.#unfilled.get(line);
    if (!row) return line;
    this.#unfilled.delete(line);
    this.#observer.unobserve(line);
    const { filter } = this.tree;
    for (const column of filter.shown) {
      const cell = line.appendChild(cellElement(filter, row, column, this.isWide));
      if (this.starts.has(column)) cell.classList.add("starts");
    }
    return line;
  }

  // The whole grid is one stop for the Tab key.
  #setTabStop(target) {
    if (this.#tabStop) this.#tabStop.tabIndex = -1;
    this.#tabStop = target;
    if (target) target.tabIndex = 0;
  }

  #addTooltip(target) {
    const { row, column } = this.placeOf(target);
    if (column === undefined) return;
    target.closest(".cell").title ||= cellTooltip(this.tree.filter.view, row, column);
  }

  #elementOf(line) {
    const { row, section } = line;
    const node = this.#elements.get(row ?? section) ?? this.#make(line);
    if (row ?? section) this.#elements.set(row ?? section, node);
    if (section?.parts || (row && row.kind !== "form")) {
      node.setAttribute("aria-expanded", this.tree.open.has(row?.key ?? section.title));
    }
    this.#lines.set(node, line);
    return node;
  }

  #make({ row, section, more }) {
    if (!row) return section ? headingLine(section) : moreLine(more);
    const line = rowLine(row, this.linkTo(row));
    this.#unfilled.set(line, row);
    this.#observer.observe(line);
    return line;
  }
}
