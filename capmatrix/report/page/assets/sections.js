// Put rows under headings: by topic for the first view, or by what changes between two targets.
// A section has a `title`, and `rows` or else `parts`, which are sections that start folded away.

const FEW_ROWS = 20;

function byTopic(rows) {
  return [...grouped(rows, (row) => row.group)].map(([title, of]) => ({ title, rows: of }));
}

// The first view. Rows that tell no columns apart are folded away at the end. The columns are
// the `named` ones if there are any, or else all that the toolkit builds.
function overview(view, named) {
  const known = (named ?? [...columns.keys()]).filter((column) => columns[column].known);
  const among = named ? known : known.filter((column) => view.builds(column));
  if (roots.length <= FEW_ROWS || !among.length) return byTopic(roots);
  const hasSeveralGpus = distinct(among.map((column) => columns[column].number)).length > 1;
  const placeOf = (row) => {
    // What is contradicted or unknown is never folded away.
    const isOdd = (form) => view.contradicted.has(form) || !view.claim(form);
    if (row.forms.some(isOdd)) return "telling";
    const verdicts = among.map((column) => view.verdict(row, column));
    const kinds = distinct(verdicts.map((it) => it && (it.last ?? it.quality ?? "native")));
    if (kinds.length > 1 || verdicts[0]?.last) return "telling";
    if (verdicts[0]) return hasSeveralGpus || row.is_universal ? "everywhere" : "telling";
    return hasSeveralGpus ? "nowhere" : "telling";
  };
  const places = grouped(roots, placeOf);
  if (!places.has("telling")) return byTopic(roots);
  const builder = view.name ? view.label : "some toolkit";
  const built = among.length < known.length ? ` that ${builder} builds for` : "";
  const titles = {
    everywhere: named ? "Works on all of these GPUs" : `Works on every GPU on this page${built}`,
    nowhere: named ? "Works on none of these targets" : `Works on no target on this page${built}`,
  };
  const folded = Object.keys(titles).filter((place) => places.has(place));
  return [
    ...byTopic(places.get("telling")),
    ...folded.map((place) => ({ title: titles[place], parts: byTopic(places.get(place)) })),
  ];
}

// What happens to a form or a whole feature from the first target to the second, if anything.
// To work only at old PTX versions is less than to work, and more than not to.
function changeBetween(before, after) {
  const [had, has] = [before, after].map((verdict) => (!verdict ? 0 : verdict.last ? 1 : 2));
  if (had !== has) return has > had ? "gained" : "lost";
  if (!had) return undefined;
  const [from, to] = [before, after].map(({ quality }) => QUALITIES.indexOf(quality ?? "native"));
  return from === to ? undefined : from < to ? "worse" : "better";
}

// A feature that both gains and loses forms has a row for each, which sums up only those forms.
function comparison(view, pair, rows) {
  const [a, b] = pair.map(targetWords);
  const titles = {
    gained: `Only on ${b}`,
    "some-gained": `Some forms only on ${b}`,
    better: `Better on ${b}: emulated or advised against on ${a}`,
    lost: `Only on ${a}`,
    "some-lost": `Some forms only on ${a}`,
    worse: `Better on ${a}: emulated or advised against on ${b}`,
  };
  const changeOfRow = (row) => changeBetween(...pair.map((column) => view.verdict(row, column)));
  const changeOfProfile = new Map();
  const changeOf = (form) => {
    const profile = claims.of_forms[form];
    if (!changeOfProfile.has(profile)) changeOfProfile.set(profile, changeOfRow(loneForm(form)));
    return changeOfProfile.get(profile);
  };
  const changed = rows.flatMap((row) => {
    const ofWhole = changeOfRow(row);
    const groups = [...grouped(row.listed, changeOf)].filter(([change]) => change);
    return groups.map(([change, forms]) => {
      if (change === ofWhole) return row.listing(forms, { change });
      return row.narrowedTo(forms, {
        change: `some-${change}` in titles ? `some-${change}` : change,
      });
    });
  });
  const byChange = grouped(changed, (row) => row.change);
  const present = Object.keys(titles).filter((change) => byChange.has(change));
  const toneOf = (change) => (/gained|better/.test(change) ? "good" : "bad");
  return present.map((it) => ({ title: titles[it], tone: toneOf(it), rows: byChange.get(it) }));
}

function rowsIn(sections) {
  return sections.flatMap(({ rows, parts }) => rows ?? rowsIn(parts));
}
