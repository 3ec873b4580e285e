// The page keeps its state in the URL. Each action changes the URL, and the page follows it.

const panel = document.getElementById("detail");
const clear = document.getElementById("clear");

let filters;
let selection = {};

function linkTo(row, target, form = row?.address.form) {
  return hashOf({ ...filters, ...row?.address, form, target });
}

const controls = new Controls();
const grid = new Grid(linkTo);

function applyFilters() {
  const wanted = controls.read();
  if (filters && FILTERS.every((name) => filters[name] === wanted[name])) return;
  filters = wanted;
  const earlier = grid.tree?.filter.search;
  const isSameSearch = earlier?.typed === filters.q;
  const tree = new Tree(new Filter(filters, isSameSearch ? earlier : new Search(filters.q)));
  if (isSameSearch) tree.openLike(grid.tree);
  grid.show(tree);
  document.getElementById("status").textContent = tree.summary;
  document.getElementById("matrix").dataset.versions = filters.versions;
  clear.hidden = !["q", "gpu", "evidence", "a", "b"].some((name) => filters[name]);
}

// `ofLink` are remarks on the link that led here. They go when a control is changed.
function showRemarks(ofLink = []) {
  const remarks = [...ofLink, ...grid.tree.filter.remarks];
  const items = remarks.map(({ tone, content }) => element("li", { class: tone }, ...content));
  document.getElementById("remarks").replaceChildren(...items);
}

function select(row, target) {
  const column = row && columnOf.get(target);
  selection = { row, column };
  grid.select(row, columnOf.get(target ?? grid.tree.filter.search.refusedOn), column !== undefined);
  panel.hidden = column === undefined;
  const detail = !panel.hidden && new Detail(grid.tree.filter, row, column, linkTo, closePanel);
  panel.replaceChildren(...(detail ? detail.elements() : []));
  panel.scrollTop = 0;
  const height = panel.hidden ? 0 : panel.offsetHeight;
  document.body.style.paddingBottom = `${height}px`;
  document.documentElement.style.scrollPaddingBottom = `${height + 8}px`;
}

function choose(row, target, method = "pushState") {
  select(row, target);
  if (linkTo(row, target) !== location.hash) history[method](null, "", linkTo(row, target));
}

function followAddress() {
  // A plain anchor, such as #machines, is left to the browser.
  const isAnchor = Boolean(document.getElementById(location.hash.slice(1)));
  if (filters && isAnchor) return;
  const address = new Address(isAnchor ? "" : location.hash, (name) => controls.choices(name));
  controls.write(address.filters);
  applyFilters();
  const row = address.rowAmong(grid.tree.tops);
  const column = columnOf.get(address.target);
  if (column !== undefined && !grid.tree.filter.shown.includes(column)) {
    address.remarks.push(
      warning(`The link's other choices leave no column for ${address.target}.`),
    );
  }
  showRemarks(address.remarks);
  if (row) grid.tree.reveal(row);
  grid.update();
  select(row, address.target);
  if (!row) return grid.scrollToColumn(column);
  grid.at(row).closest(".row").scrollIntoView({ block: "center", inline: "nearest" });
  grid.focus(grid.at(row, column));
  // Whoever follows a faulty link must see that, wherever its row is.
  if (address.remarks.length)
    document.getElementById("remarks").scrollIntoView({ block: "nearest" });
}

function activate(target) {
  const { row, column, section, under } = grid.placeOf(target);
  if (column !== undefined) {
    choose(row, columns[column].target);
    grid.focus(target.closest(".cell"));
  } else if (under && target.matches("button")) {
    const before = target.closest(".row").previousSibling;
    grid.tree.showMore(under);
    grid.update();
    grid.focus(before.nextSibling.querySelector("[tabindex]"));
  } else if (row || section?.parts) {
    grid.tree.toggle(row?.key ?? section.title);
    grid.update();
    choose(row, undefined, "replaceState");
  }
}

function closePanel() {
  const { row, column } = selection;
  choose(row);
  grid.focus(grid.at(row, column));
}

// The chosen cell stays open if the new filters still show it.
function onFilter(method) {
  applyFilters();
  showRemarks();
  const { tops, filter } = grid.tree;
  const same = selection.row && findRow(selection.row.address, tops);
  const row = same && grid.at(same) ? same : undefined;
  const stays = row && filter.shown.includes(selection.column);
  choose(row, stays ? columns[selection.column].target : undefined, method);
}

function onGridKey(event) {
  if (event.altKey || event.metaKey) return;
  if (event.key === "Enter" || event.key === " ") activate(event.target);
  else if (!grid.move(event.target, event.key, event.ctrlKey)) return;
  event.preventDefault();
}

function onPageKey(event) {
  const search = controls.fields.q;
  if (event.key === "Escape" && !panel.hidden) closePanel();
  else if (event.key === "ArrowDown" && event.target === search) grid.focus();
  else if (event.key === "/" && event.target !== search && !event.ctrlKey && !event.metaKey) {
    search.focus();
    search.select();
  } else return;
  event.preventDefault();
}

function onGridClick(event) {
  // With a modifier key held, a row's name acts as an ordinary link.
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  activate(event.target);
}

function onHeadClick({ target }) {
  const gpu = target.closest("[data-gpu]")?.dataset.gpu;
  if (!gpu) return;
  controls.write({ ...filters, gpu, a: "", b: "" });
  onFilter("pushState");
}

function onLinkClick(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const part = document.getElementById(link.hash.slice(1));
  if (part) {
    // Following an anchor would replace the filters in the address.
    event.preventDefault();
    part.focus({ preventScroll: true });
    part.scrollIntoView();
  } else if (link.href === location.href) {
    // Browsers fire no hashchange event for a link to the current URL.
    setTimeout(followAddress);
  }
}

document.getElementById("oldest").textContent = claims.releases[0];
followAddress();
window.addEventListener("hashchange", followAddress);
document.addEventListener("keydown", onPageKey);
document.addEventListener("click", onLinkClick);
// The back button undoes a choice, but not each letter that was typed.
controls.form.addEventListener("input", ({ target }) =>
  onFilter(target === controls.fields.q ? "replaceState" : "pushState"),
);
controls.form.addEventListener("submit", (event) => {
  event.preventDefault();
  grid.focus();
});
clear.addEventListener("click", () => {
  controls.write({ toolkit: filters.toolkit, versions: filters.versions });
  onFilter("pushState");
  controls.fields.q.focus();
});
grid.head.addEventListener("click", onHeadClick);
grid.body.addEventListener("click", onGridClick);
grid.body.addEventListener("keydown", onGridKey);
