// What the controls leave: a toolkit's view, some columns, and rows under their headings.

// The view for a version or a release: `12.9` finds 12.9.86, and `12.9.86` finds CUDA 12.9.
function viewNamed(text) {
  const name = text
    .trim()
    .replace(/^(?:cuda|ptxas)[ -]?v?(?=\d)/i, "")
    .replace(/^cu(1\d)(\d)$/i, "$1.$2");
  const release = name.split(".").slice(0, 2).join(".");
  const isOfRelease = (view) => view.release === release || view.release === `${release}.0`;
  return data.views.find((view) => view.name === name) ?? data.views.find(isOfRelease);
}

function lackingToolkit(name) {
  const known = data.views.filter((view) => view.name).map((view) => view.name);
  const has = known.length ? ` It has ${inWords(known)}.` : "";
  return warning(`This page has no toolkit ${quoted(name)}.${has}`);
}

class Filter {
  remarks = [];

  // The first argument has the values of the controls.
  constructor({ gpu, toolkit, evidence, a, b, versions }, search) {
    Object.assign(this, { evidence, versions, search, comparing: Boolean(a && b) });
    this.view = this.#chooseView(toolkit);
    this.gpus = this.#chooseGpus(gpu);
    this.shown = this.comparing ? distinct([a, b]).map((it) => columnOf.get(it)) : this.#columns();
    if (!this.comparing && (a || b)) {
      this.remarks.push(note(`Choose a second target to compare with ${a || b}.`));
    }
    this.remarks.push(...search.remarks);
    this.sections = this.comparing ? this.#compared() : this.#sections();
  }

  // Whether the rows are a selection, and not the first view.
  get isActive() {
    return Boolean(this.search.sections || this.evidence || this.comparing);
  }

  #chooseView(toolkit) {
    const asked = this.search.toolkit;
    const typed = asked && viewNamed(asked);
    if (typed) this.remarks.push(note(`The cells are for ${typed.label}.`));
    else if (asked) this.remarks.push(lackingToolkit(asked));
    return viewAt(data.views.indexOf(typed || viewNamed(toolkit)));
  }

  #chooseGpus(listed) {
    const typed = this.search.gpus;
    const gpus = typed.length ? typed : listed.split(",").flatMap((it) => gpuNamed(it) ?? []);
    if (this.comparing && gpus.length) {
      const names = inWords(gpus.map((gpu) => gpu.name));
      this.remarks.push(note(`The two compared targets are shown in place of ${names}.`));
    } else if (listed && typed.length) {
      this.remarks.push(note(`The GPU in the search is shown in place of ${listed}.`));
    }
    return gpus;
  }

  #columns() {
    const { view, gpus } = this;
    this.remarks.push(...gpus.flatMap((gpu) => gpu.remarks));
    const isChosen = (column) => gpus.some((gpu) => gpu.columns.includes(column));
    const all = [...columns.keys()];
    const chosen = all.some(isChosen) ? all.filter(isChosen) : all;
    // A GPU that was asked for stays in sight, even if the toolkit does not build it.
    const lost = gpus.filter((gpu) => !gpu.columns.some((column) => view.builds(column)));
    const isKept = (column) =>
      view.builds(column) || lost.some((it) => it.columns.includes(column));
    for (const gpu of lost) if (gpu.columns.length) this.#notBuilt(gpu.columns[0]);
    return chosen.some(isKept) ? chosen.filter(isKept) : chosen;
  }

  #notBuilt(column) {
    const { view } = this;
    const who = view.name ? `${view.label} does not build` : "None of these toolkits builds";
    this.remarks.push(warning(`${who} ${targetWords(column)}. That takes ${builders(column)}.`));
  }

  #sections() {
    const { view, search, evidence, shown } = this;
    if (!search.sections && !evidence) {
      return overview(view, this.gpus.length > 1 ? shown : undefined);
    }
    const sections = (search.sections ?? byTopic(roots))
      .map((section) => ({ ...section, rows: this.#withEvidence(section.rows) }))
      .filter((section) => section.rows.length);
    if (!sections.length && !search.isEmpty) this.#noEvidence();
    return sections;
  }

  #compared() {
    const { view, search, shown } = this;
    const unknown = shown.filter((column) => !columns[column].known);
    const unbuilt = shown.filter((column) => !view.builds(column));
    if (shown.length < 2) {
      const { target } = columns[shown[0]];
      this.remarks.push(warning(`Both are ${target}. Choose two different targets to compare.`));
    }
    for (const column of unknown) {
      this.remarks.push(warning(`The table has no target ${columns[column].target}.`));
    }
    for (const column of unbuilt) this.#notBuilt(column);
    if (shown.length < 2 || unknown.length || unbuilt.length || search.isEmpty) return [];
    const rows = this.#withEvidence(search.sections ? rowsIn(search.sections) : roots);
    const sections = comparison(view, shown, rows);
    if (!rows.length) this.#noEvidence();
    else if (!sections.length) this.#noDifference(distinct(rows.flatMap((row) => row.listed)));
    return sections;
  }

  #noEvidence() {
    const which = this.search.sections ? "matching form" : "form";
    this.remarks.push(warning(`No ${which} is ${this.evidence} on the targets shown.`));
  }

  #noDifference(forms) {
    const { view, shown } = this;
    const known = forms.filter((form) => view.claim(form));
    if (!known.length) {
      return this.remarks.push(warning("The table lacks these forms, so it cannot compare them."));
    }
    const working = known.filter((form) => view.support(form, shown[0]) === "supported").length;
    const which = this.search.sections || this.evidence ? "matching form" : "form";
    const names = inWords(shown.map((column) => columns[column].target));
    const count = `${working.toLocaleString("en")} of ${counted(known.length, which)}`;
    const shared = working
      ? `Both have ${count}, though maybe from different CUDA releases.`
      : "Neither has any.";
    this.remarks.push(note(`No ${which} differs between ${names}. ${shared}`));
  }

  #withEvidence(rows) {
    if (!this.evidence) return rows;
    const isWanted = memoized((form) => this.shown.some((column) => this.#shows(form, column)));
    return rows
      .map((row) => row.listing(row.listed.filter(isWanted)))
      .filter((row) => row.listed.length);
  }

  #shows(form, column) {
    const { view, evidence } = this;
    const isQuality = QUALITIES.includes(evidence);
    return evidence === (isQuality ? view.quality(form, column) : view.evidence(form, column));
  }

  highlights(row, column) {
    return !this.evidence || row.listed.some((form) => this.#shows(form, column));
  }
}
