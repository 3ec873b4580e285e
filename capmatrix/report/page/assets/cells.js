// What a cell shows. The verdicts come with the data; here they are summed up for a row.

const STRENGTH = ["claimed", "accepted", "assembled", "executed"];
const QUALITIES = ["native", "advised against", "emulated"];
const BITS = { refused: 1, accepted: 2, assembled: 4, executed: 8, contradicted: 16 };

const seenBits = observations.seen.map((seen) => seen.reduce((all, [kind]) => all | BITS[kind], 0));
const rowBits = observations.rows.map((row) => Uint8Array.from(row, (seen) => seenBits[seen]));
const formsOfSet = memoized((set) => decodeRuns(observations.sets[set]));

function byVersion(left, right) {
  return parseFloat(left) - parseFloat(right);
}

// The cells for one toolkit, or for all toolkits together.
class View {
  constructor(index) {
    Object.assign(this, data.views[index], { index });
    this.notes = observations.notes.filter(
      (note) => note.toolkit === null || this.toolkits.includes(note.toolkit),
    );
    this.bits = new Uint8Array(listedForms.length * columns.length);
    this.contradicted = new Set();
    for (const toolkit of this.toolkits) this.#addEvidence(observations.of_forms[toolkit] ?? []);
    for (const note of this.notes) if (note.topic === "contradicted") this.#contradict(note);
  }

  #addEvidence(rows) {
    const { bits } = this;
    for (let form = 0, at = 0; form < rows.length; form++) {
      const row = rowBits[rows[form]];
      for (let column = 0; column < row.length; column++) bits[at++] |= row[column];
    }
  }

  #contradict({ forms, target }) {
    if (!columnOf.has(target)) return;
    for (const form of formsOfSet(forms)) {
      this.bits[form * columns.length + columnOf.get(target)] |= BITS.contradicted;
      this.contradicted.add(form);
    }
  }

  // Nothing is known of a target that the table lacks, so it counts as built.
  builds(column) {
    return Boolean(this.newest[column]) || !columns[column].known;
  }

  has(form, column, kind) {
    return (this.bits[form * columns.length + column] & BITS[kind]) !== 0;
  }

  // What the table says of a form, or undefined if the table lacks it.
  claim(form) {
    return claims.displays[claims.profiles[claims.of_forms[form]]?.displays[this.index]];
  }

  claimOfFeature(row) {
    return claims.displays[claims.profiles[claims.of_features[row.feature]].displays[this.index]];
  }

  versions(form, column) {
    return claims.versions[this.claim(form)?.versions[column] ?? 0];
  }

  becomes(form, column) {
    const profile = claims.profiles[claims.of_forms[form]];
    return profile && claims.becomes[claims.lowerings[profile.lowerings[this.index]][column]];
  }

  support(form, column) {
    if (!this.claim(form) || !columns[column].known) return "unknown";
    return this.versions(form, column).length ? "supported" : "unsupported";
  }

  // Only evidence that backs the verdict counts. A refusal before a form's first version does not
  // show that the form works, and a quirk that makes one toolkit accept it is not support.
  evidence(form, column) {
    if (this.has(form, column, "contradicted")) return "contradicted";
    const support = this.support(form, column);
    if (support !== "unsupported") {
      // Keep the bits of accepted, assembled and executed. The highest one is the strongest.
      const positive = (this.bits[form * columns.length + column] & 14) >> 1;
      if (positive || support === "supported") return STRENGTH[32 - Math.clz32(positive)];
    }
    return this.has(form, column, "refused") ? "refused" : "claimed";
  }

  quality(form, column) {
    return this.versions(form, column).length ? this.becomes(form, column)?.quality : undefined;
  }

  // The forms that decide a row's cell: a feature's core forms, or else the supported forms.
  basis(row, column) {
    if (row.core) return row.core;
    const supported = row.forms.filter((form) => this.support(form, column) !== "unsupported");
    return supported.length ? supported : row.forms;
  }

  // The forms that decide whether a row is native.
  qualityForms(row, basis, column) {
    const works = Number.isInteger(row.typical) && this.versions(row.typical, column).length;
    return works ? [row.typical] : basis;
  }

  // The PTX versions and the quality of a row that is supported, or else undefined.
  verdict(row, column, basis = this.basis(row, column)) {
    const versions = this.#versionsOf(row, basis, column);
    if (!versions.length) return undefined;
    const forms = this.qualityForms(row, basis, column);
    const qualities = forms.map((form) => this.quality(form, column));
    return {
      first: versions[0],
      last: versions.at(-1) === this.newest[column] ? undefined : versions.at(-1),
      quality: QUALITIES.findLast((quality) => qualities.includes(quality)),
    };
  }

  cell(row, column) {
    const basis = this.basis(row, column);
    const verdict = this.verdict(row, column, basis);
    const cell = verdict
      ? this.#supported(row, basis, column, verdict)
      : this.#unsupported(basis, column);
    const isContradicted = (form) => this.has(form, column, "contradicted");
    if (this.contradicted.size && row.forms.some(isContradicted)) cell.evidence = "contradicted";
    return { ...cell, releases: releasesOf(row, column) };
  }

  #versionsOf(row, basis, column) {
    if (row.core) return claims.versions[this.claimOfFeature(row).versions[column]];
    const lists = new Set(basis.map((form) => this.versions(form, column)));
    return lists.size === 1 ? [...lists][0] : [...new Set([...lists].flat())].sort(byVersion);
  }

  #supported(row, basis, column, verdict) {
    const last = verdict.last ?? this.newest[column];
    return {
      ...verdict,
      support: this.missing(row.unlike, column, last).length ? "partial" : "supported",
      isUndefined: basis.every((form) => this.claim(form)?.is_undefined),
      evidence: this.#weakest(basis, column),
    };
  }

  #unsupported(basis, column) {
    const support = this.support(basis[0], column) === "unknown" ? "unknown" : "unsupported";
    const refused = basis.some((form) => this.evidence(form, column) === "refused");
    const other = support === "unknown" ? this.#weakest(basis, column) : "claimed";
    return { support, evidence: refused ? "refused" : other };
  }

  #weakest(forms, column) {
    const kinds = forms.map((form) => this.evidence(form, column));
    return STRENGTH.find((kind) => kinds.includes(kind)) ?? "claimed";
  }

  // Those of the forms that make their row partial at a version.
  missing(forms, column, version) {
    const lacks = (claim) =>
      claim?.expected && !claims.versions[claim.versions[column]].includes(version);
    return forms.filter((form) => lacks(this.claim(form)));
  }
}

const viewAt = memoized((index) => new View(index));

// The CUDA releases that build a feature's core, or else any of the row's forms.
function releasesOf(row, column) {
  const profiles = row.core
    ? [claims.of_features[row.feature]]
    : row.unlike.map((form) => claims.of_forms[form]).filter(Boolean);
  const sets = profiles.map((it) => claims.release_rows[claims.profiles[it].releases][column]);
  const having = new Set(distinct(sets).flatMap((set) => claims.release_sets[set]));
  return claims.releases.filter((_, index) => having.has(index));
}

function isSupported(cell) {
  return cell.first !== undefined;
}
