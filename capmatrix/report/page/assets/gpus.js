// GPUs by name. Products are read as table/hardware/products.py reads them, with its patterns.

const LONGEST_GPU_NAME = 300;
const TARGET = /^(?:(sm|compute)[ _-]*)?([1-9]\d?)\.?(\d|x)([af]?)(?:\+ptx|-real|-virtual)?$/;
const SERIES =
  /^(?:nvidia )?(?:geforce )?(?:rtx ?([2-5])0(?:xx)?|(?:rtx ?)?([2-5])0(?:xx|[ -]series))$/;

const everyTarget = [...data.gpus.targets, ...columns.filter((column) => !column.known)];

function namePattern(name, flags) {
  return new RegExp(data.gpus.patterns[name], flags);
}

const [DECORATION, GLUED] = ["decoration", "glued"].map((name) => namePattern(name, "g"));
const NAME_WORDS = Object.entries(data.gpus.words).map(([kind, it]) => [kind, new RegExp(it, "g")]);

// A name taken apart: the model of "quadro rtx 6000" is 6000.
function parseGpuName(name) {
  let text = (name.replace(DECORATION, " ").match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");
  for (let pass = 0; pass < 3; pass++) text = text.replace(GLUED, "$& ");
  const parts = {};
  for (const [kind, pattern] of NAME_WORDS) {
    parts[kind] = distinct(text.match(pattern));
    text = text.replace(pattern, "");
  }
  return { ...parts, model: text.replaceAll(" ", "") };
}

const productsByModel = memoized(() => {
  const listed = Object.entries(data.gpus.products).flatMap(([number, names]) =>
    names.map((name) => ({ name, number: Number(number), ...parseGpuName(name.toLowerCase()) })),
  );
  return grouped(listed, (product) => product.model);
});

function productsOfModel(model, asked) {
  const has = (product, kind) => asked[kind].every((word) => product[kind].includes(word));
  const hasNoMore = (product, kind) => product[kind].length === asked[kind].length;
  const fitting = (productsByModel().get(model) ?? []).filter((it) => has(it, "qualifiers"));
  const shortened = fitting.filter((it) => has(it, "series"));
  const exact = shortened.filter((it) => hasNoMore(it, "series") && hasNoMore(it, "qualifiers"));
  const mistaken = fitting.filter((it) => it.number >= data.gpus.first_with_any_series);
  return [exact, shortened, mistaken].find((found) => found.length);
}

// The products that a name in lower case may mean, or undefined.
function productsNamed(text) {
  const chip = namePattern("lspci").exec(text)?.[1] ?? text;
  const { chips } = data.gpus;
  if (Object.hasOwn(chips, chip)) return [{ name: chip.toUpperCase(), number: chips[chip] }];
  const asked = parseGpuName(text);
  const short = namePattern("short_suffix").exec(asked.model);
  return (
    (asked.mobile.length ? productsOfModel(`${asked.model}m`, asked) : undefined) ??
    productsOfModel(asked.model, asked) ??
    (short?.[0] === asked.model ? productsOfModel(short[1], asked) : undefined)
  );
}

// What a name stands for: `targets` are the table's, and `columns` those of them on this page.
class GpuChoice {
  constructor(name, isChosen, products = []) {
    Object.assign(this, { name, products });
    this.targets = everyTarget.filter(isChosen);
    this.columns = this.targets.flatMap(({ target }) => columnOf.get(target) ?? []);
  }

  static ofProducts(found) {
    const numbers = distinct(found.map((product) => product.number));
    const products = numbers.length > 1 ? found : found.slice(0, 1);
    const name = inWords(distinct(products.map((product) => product.name)), "or");
    return new GpuChoice(name, (column) => numbers.includes(column.number), products);
  }

  includes(other) {
    return other.targets.length && other.targets.every((it) => this.targets.includes(it));
  }

  get remarks() {
    const names = this.targets.map(({ target }) => target);
    const numbers = distinct(this.products.map((product) => product.number));
    const capability = `compute capability ${inWords(numbers.map(capabilityOf), "or")}`;
    if (!names.length) {
      const what = numbers.length ? `for the ${this.name}, of ${capability}` : this.name;
      return [warning(`The table has no target ${what}.`)];
    }
    if (!this.columns.length) {
      const which = names.includes(this.name) ? "" : ` (${inWords(names, "or")})`;
      return [warning(`This page has no column for ${this.name}${which}.`)];
    }
    if (numbers.length > 1) {
      const each = this.products.map((it) => `${it.name} (${capabilityOf(it.number)})`);
      return [warning(`That name may mean the ${inWords(each, "or")}. Check which yours is.`)];
    }
    const absent = names.filter((name) => !columnOf.has(name));
    const lacking = absent.length && ` This page has no column for ${inWords(absent, "or")}.`;
    if (!numbers.length) return lacking && names.length <= 3 ? [note(lacking.trim())] : [];
    const targets =
      names.length > 1
        ? `You can build for it as ${inWords(names, "or")}`
        : `Its target is ${names[0]}`;
    const { generation } = this.targets[0];
    const kind = this.name.includes(generation) ? "has" : `is ${generation},`;
    return [note(`The ${this.name} ${kind} ${capability}. ${targets}.`, lacking)];
  }
}

// `sm_90` and `9.0` stand for all of that GPU's targets, `sm_90a` for one, `sm_12x` for several.
function targetsNamed(text) {
  const stated = namePattern("stated").exec(text);
  const isStated = stated && text.replace(/^(?:cuda |compute )+/, "") === stated[0];
  const [, prefix, major, minor, suffix] = TARGET.exec(isStated ? stated[1] : text) ?? [];
  if (!major) return undefined;
  const pattern = new RegExp(`^sm_${major}${minor.replace("x", "\\d")}${suffix || "[af]?"}$`);
  const isChosen = ({ target, number }) =>
    pattern.test(target) || (!suffix && pattern.test(`sm_${number}`));
  const choice = new GpuChoice(`sm_${major}${minor}${suffix}`, isChosen);
  return choice.targets.length || prefix || isStated ? choice : undefined;
}

function generationNamed(text) {
  const name = text.replace(/^nvidia /, "").replace(/^(?:ada[ _-]?)?lovelace$/, "ada");
  const isChosen = (column) => column.generation.toLowerCase() === name;
  const member = everyTarget.find(isChosen);
  return member && new GpuChoice(member.generation, isChosen);
}

function seriesNamed(text) {
  const [, ...digits] = SERIES.exec(text) ?? [];
  const series = `RTX ${digits.find(Boolean)}0`;
  const [member] = (digits.length && productsNamed(`${series.toLowerCase()}80`)) || [];
  return member && GpuChoice.ofProducts([{ ...member, name: `${series} series` }]);
}

// A product, a chip, a generation, a compute capability or a target. Undefined for anything else.
function gpuNamed(name) {
  const text = name.toLowerCase().trim().replace(/\s+/g, " ");
  if (text.length > LONGEST_GPU_NAME) return undefined;
  const choice = targetsNamed(text) ?? generationNamed(text) ?? seriesNamed(text);
  const products = choice ? undefined : productsNamed(text);
  return products ? GpuChoice.ofProducts(products) : choice;
}
