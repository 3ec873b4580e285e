// The heads of the columns: generations, then GPUs by name, then targets.

function spanning(members, attributes, ...content) {
  const head = element(
    "div",
    { role: "columnheader", "aria-colspan": members.length, ...attributes },
    ...content,
  );
  head.style.gridColumn = `span ${members.length}`;
  return head;
}

// The name under which the GPU control has the GPUs of a column.
function gpuKey({ products, target }) {
  return products[0] ?? target.replace(/[af]$/, "");
}

function isFormerName({ target, number }) {
  return parseInt(target.slice(3)) !== number;
}

// A GPU that was asked for by name comes before the well-known ones.
function productNames({ number, products }, gpus) {
  const asked = gpus.flatMap((gpu) => gpu.products).filter((product) => product.number === number);
  const names = asked.map((product) => product.name);
  return distinct([
    ...names,
    ...products.filter((it) => !names.some((name) => name.startsWith(it))),
  ]);
}

function productHead(members, gpus) {
  const column = columns[members[0]];
  const names = productNames(column, gpus);
  const before = isFormerName(column) && `former name of sm_${column.number}`;
  const title = [...names, `compute capability ${capabilityOf(column.number)}`, before]
    .filter(Boolean)
    .join(", ");
  const lines = names.slice(0, before ? 1 : 3).map((name) => element("span", {}, name));
  const link = element(
    "a",
    { tabindex: -1, "data-gpu": gpuKey(column) },
    ...lines,
    before && element("small", {}, `now sm_${column.number}`),
  );
  return spanning(
    members,
    { title },
    lines.length ? link : element("small", {}, capabilityOf(column.number)),
  );
}

// Runs of neighbouring columns that have the same key.
function runsOf(shown, keyOf) {
  const starts = [...shown.keys()].filter(
    (i) => !i || keyOf(columns[shown[i]]) !== keyOf(columns[shown[i - 1]]),
  );
  return starts.map((start, i) => shown.slice(start, starts[i + 1]));
}

const runsOfGpus = (shown) => runsOf(shown, ({ target }) => parseInt(target.slice(3)));

function columnHeads({ shown, gpus }, isWide) {
  const generations = runsOf(shown, (column) => column.generation).map((members) => {
    const { generation } = columns[members[0]];
    return spanning(members, { title: generation }, element("span", {}, generation));
  });
  const products = runsOfGpus(shown).map((members) => productHead(members, gpus));
  const targets = shown.map((column) => {
    const { target } = columns[column];
    const attributes = { role: "columnheader", "aria-label": target, title: suffixWords(target) };
    return element("div", attributes, isWide ? target : target.slice(3));
  });
  const line = (kind, corner, heads) =>
    element(
      "div",
      { role: "row", class: `row ${kind}` },
      element("div", { role: "columnheader", class: "name" }, corner),
      ...heads,
    );
  return [
    line("generations", "", generations),
    line("products", "GPUs such as", products),
    line("targets", isWide ? "target" : "target sm_", targets),
  ];
}

function suffixWords(target) {
  const reach = { a: "only on this GPU", f: "on this GPU and the later ones of its family" };
  return `PTX for ${target} runs ${reach[target.at(-1)] ?? "on this GPU and all later ones"}`;
}
