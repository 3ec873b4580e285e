// A cell and a column in words, and the look of a cell.

// For example "CUDA 11.7 to 12.9" or "CUDA 12.8 or later", as `explain` writes it.
function releaseRanges(releases) {
  const known = claims.releases;
  const runs = grouped(releases, (release) => known.indexOf(release) - releases.indexOf(release));
  const ranges = [...runs.values()].map((run) =>
    run.at(-1) === known.at(-1)
      ? `${run[0]} or later`
      : distinct([run[0], run.at(-1)]).join(" to "),
  );
  return `CUDA ${ranges.join(", ")}`;
}

function cellWords(cell) {
  const span = cell.last === cell.first ? `${cell.first} only` : `${cell.first} to ${cell.last}`;
  const ptx = cell.last ? `at PTX ${span}` : `from PTX ${cell.first}`;
  const range = cell.releases.length ? `${ptx} (${releaseRanges(cell.releases)})` : ptx;
  const support = {
    supported: `supported ${range}`,
    partial: `partly supported ${range}`,
    unsupported: "unsupported",
    unknown: "not in the table",
  }[cell.support];
  const isBlank = cell.support === "unknown" && cell.evidence === "claimed";
  const words = [support, qualityWords(cell), isBlank ? "no evidence" : cell.evidence];
  return words.filter(Boolean).join(", ");
}

function qualityWords({ isUndefined, quality }) {
  return isUndefined ? "undefined" : quality;
}

function cellClasses({ support, evidence, quality, isUndefined }) {
  const look = { emulated: " emulated", "advised against": " advised" }[quality] ?? "";
  return `cell ${support} ${evidence}${isUndefined ? " undefined" : look}`;
}

// What fits into a narrow cell. `versions` is "ptx" for PTX versions in place of CUDA releases.
function shortText({ support, first, last, releases }, versions) {
  if (support === "unknown") return "?";
  if (!first) return "";
  const end = last === first ? "only" : `–${last}`;
  if (versions === "ptx") return last ? `${first}\n${end}` : first;
  if (last) return `PTX\n≤${last}`;
  // The table cannot say since when the oldest release that it knows has had something.
  return releases[0] === claims.releases[0] ? "✓" : (releases[0] ?? `PTX\n${first}`);
}

// What fits into a wide cell: since when it works, and what else a reader must know.
// `ableTarget` is a target of the same GPU that has what this one lacks.
function longText(cell, versions, ableTarget) {
  const { support, first, last, releases } = cell;
  const need = ableTarget && `(needs ${ableTarget})`;
  const remarks = [need, qualityWords(cell), support === "partial" && "partial"];
  const rest = remarks.filter(Boolean).join(", ");
  if (!first) return [support === "unknown" ? "unknown" : "no", rest];
  if (last) return [last === first ? `only PTX ${first}` : `only PTX ${first}–${last}`, rest];
  if (versions === "ptx" || !releases.length) return [`PTX ${first}+`, rest];
  return [releaseRanges(releases).replace(" or later", "+").replaceAll(" to ", "–"), rest];
}

function capabilityOf(number) {
  return (number / 10).toFixed(1);
}

// For example "sm_90a (H100)".
function targetWords(column) {
  const { target, products } = columns[column];
  return products.length ? `${target} (${products[0]})` : target;
}

// The releases that build a column's target.
function builders(column) {
  return releaseRanges(claims.releases.filter((it) => it in data.building[column].drivers));
}

// A remark tells the reader how the page took a question, or why it has no answer.
function note(...content) {
  return { tone: "plain", content };
}

function warning(...content) {
  return { tone: "warning", content };
}

function code(text) {
  return element("code", {}, ...breakable(text));
}
