// The elements of the grid's lines and cells.

function nameLine(attributes, ...content) {
  const name = element("div", { role: "rowheader", class: "name" }, ...content);
  return element("div", { role: "row", ...attributes }, name);
}

function headingLine({ title, tone = "plain", parts }) {
  const text = element("span", {}, title);
  if (!parts) return nameLine({ class: `row heading ${tone}` }, text);
  const count = element("small", {}, `${rowsIn(parts).length}`);
  return nameLine({ class: "row fold" }, element("button", { tabindex: -1 }, text, count));
}

function moreLine(more) {
  const button = element("button", { tabindex: -1 }, `Show more (${more} left)`);
  return nameLine({ class: "row more" }, button);
}

function rowLine(row, href) {
  const { listed, total, summary, kind } = row;
  const isPart = listed.length < total && (kind === "feature" || !row.parent);
  const count = element(
    "small",
    { title: "forms" },
    isPart ? `${listed.length}/${total}` : `${listed.length}`,
  );
  const link = element(
    "a",
    { href, tabindex: -1, title: summary ?? row.name },
    element("span", {}, ...breakable(row.name)),
    kind !== "form" && count,
    summary && element("i", {}, summary),
  );
  return nameLine({ class: `row ${kind}`, "aria-level": row.level }, link);
}

function cellElement(filter, row, column, isWide) {
  const cell = filter.view.cell(row, column);
  const node = document.createElement("div");
  node.className = cellClasses(cell);
  node.role = "gridcell";
  node.tabIndex = -1;
  node.ariaLabel = `${columns[column].target}: ${cellWords(cell)}`;
  if (isWide) {
    const able = cell.support === "unsupported" ? ableColumn(filter.view, row, column) : undefined;
    const [main, rest] = longText(cell, filter.versions, columns[able]?.target);
    node.append(
      element("div", {}, element("b", {}, main), rest && " ", rest && element("small", {}, rest)),
    );
  } else {
    node.textContent = shortText(cell, filter.versions);
    if (node.textContent.includes("\n")) node.classList.add("ends");
  }
  if (!filter.highlights(row, column)) node.classList.add("faded");
  return node;
}

function cellTooltip(view, row, column) {
  const cell = view.cell(row, column);
  const drivers = driverFacts(view, cell, column).map((fact) => fact.join(": "));
  return [`${row.name} on ${targetWords(column)}`, cellWords(cell), ...drivers.slice(0, 1)].join(
    "\n",
  );
}
