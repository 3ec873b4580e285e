// The part of a cell's panel that says how to use it: the CUDA release, the driver and the flags.

// The drivers for what the first release builds, and for what the chosen toolkit builds.
function driverFacts(view, cell, column) {
  if (!isSupported(cell) || cell.last) return [];
  const releases = distinct([cell.releases[0], view.release]).filter((it) =>
    cell.releases.includes(it),
  );
  return releases.map((release) => ["Driver", driverWords(release, column)]);
}

function driverWords(release, column) {
  const { cubin, ptx } = data.building[column].drivers[release];
  const built = `built with CUDA ${release}`;
  if (!cubin) return `${built}, it loads on no driver that still has this GPU`;
  if (cubin === ptx) return `${built}, it needs ${cubin}`;
  const ofPtx = ptx ? `PTX alone needs ${ptx}` : "no driver for this GPU reads its PTX";
  return `${built}, a cubin needs ${cubin}; ${ofPtx}`;
}

function flagFacts(column) {
  return Object.entries(data.building[column].flags).map(([tool, flags]) => [
    tool,
    element("code", { class: "flags" }, flags),
    copyButton("Copy", () => flags, { class: "small", "aria-label": `Copy the flags for ${tool}` }),
  ]);
}

function releaseWords({ releases }, row, column) {
  const isOldest = releases[0] === claims.releases[0];
  const firstOf = (form) => releasesOf(loneForm(form), column)[0];
  const differs = !row.core && distinct(row.unlike.map(firstOf).filter(Boolean)).length > 1;
  return [
    element("b", {}, releaseRanges(releases)),
    isOldest && "; the table knows none older",
    differs && "; some of its forms came later",
  ];
}

function usageFacts(view, row, column, cell) {
  if (!cell.releases.length) {
    return [["Toolkit", "none of the releases that the table knows builds it for this target"]];
  }
  const toolkit = ["Toolkit", ...releaseWords(cell, row, column)];
  if (!cell.last) return [toolkit, ...driverFacts(view, cell, column), ...flagFacts(column)];
  const limit = `it needs PTX with .version ${cell.last} or older, and nvcc writes a newer one`;
  return [toolkit, ["Removed", limit]];
}

// The columns of a column's GPU. A former name comes last, unless this column has one too.
function columnsOfSameGpu(column) {
  const own = [...columns.keys()].filter((it) => columns[it].number === columns[column].number);
  return sortedBy(own, (it) => [isFormerName(columns[it]) !== isFormerName(columns[column])]);
}

// The most portable column of a column's GPU on which a row works today, if there is one.
function ableColumn(view, row, column) {
  const isCurrent = (verdict) => verdict && !verdict.last;
  return columnsOfSameGpu(column).find((it) => isCurrent(view.verdict(row, it)));
}

// For an unsupported cell: another toolkit, another target of the same GPU, or another feature.
function remedyFacts(view, row, column, cell, linkTo) {
  const own = columnsOfSameGpu(column);
  const worksOn = (subject) => ableColumn(view, subject, column);
  const link = (subject, text) =>
    element("a", { href: linkTo(subject, columns[worksOn(subject)].target) }, text);
  const toolkits = [
    "Toolkit",
    cell.releases.length && `${releaseRanges(cell.releases)} builds it for this target`,
  ];
  const able = worksOn(row);
  if (able !== undefined) {
    const target = ["Target", "this GPU can run it; build for ", link(row, columns[able].target)];
    return [toolkits, target, ...flagFacts(able)];
  }
  const other = own.find((it) => releasesOf(row, it).length);
  if (other !== undefined && !cell.releases.length) {
    const releases = releaseRanges(releasesOf(row, other));
    return [["Target", `${releases} builds it for ${columns[other].target}, of the same GPU`]];
  }
  // That the GPU lacks it can be said only if the page has all of its targets.
  const isWhole =
    own.length === everyTarget.filter((it) => it.number === columns[column].number).length;
  if (!isWhole || other !== undefined) return [toolkits];
  const isFeature = row.instead && row.forms.length === row.total;
  const others = (isFeature ? row.instead : []).flatMap((name) => featureNamed(name) ?? []);
  const working = others.filter((other) => worksOn(other) !== undefined);
  return [
    ["GPU", "another one; none of this one's targets has it, with any toolkit"],
    ["Instead", ...working.flatMap((other) => [", ", link(other, other.name)]).slice(1)],
  ];
}
