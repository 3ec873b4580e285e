// The GPUs and the toolkit that a search names, as in "does the H100 have fp8 in CUDA 12.4".

const MOST_WORDS_IN_GPU_NAME = 12;
const TOOLKIT = /(?:cuda|ptxas|toolkit) ?v?(\d+\.\d[\d.]*|\d\d\b)|\b(cu1\d\d)\b/g;
// The 8.0 of "PTX 8.0" is not a compute capability.
const OTHER_VERSION = /(?:\bptx(?: isa)?(?: \.?version)?|\.version|\bdriver) \d[\d.]*/g;
const BETWEEN_WORDS = / |-?arch=|--gpu-(?:architecture|name)=?|code=|(?<=\d)\/(?=\w)/;
const FILLERS = new Set([
  ..."a an the my is does do has have support supports supported work works".split(" "),
  ..."on in for with to of vs vs. versus gpu gpus target .target -arch -gencode".split(" "),
  ..."can i use which what when since minimum version cuda need needs available".split(" "),
  // The CPUs in "Grace Hopper" and "Vera Rubin".
  ...["grace", "vera"],
]);

// `rest` has the other words, without the little ones between them. `ignored` has the versions that
// the page cannot apply.
function placesAmong(words) {
  const whole = words.join(" ");
  const [named, ...further] = whole.matchAll(TOOLKIT);
  const ignored = [...further, ...whole.matchAll(OTHER_VERSION)].map(([phrase]) => phrase);
  const text = whole.replace(TOOLKIT, "").replace(OTHER_VERSION, "");
  // A line of nvidia-smi or lspci has more than the name.
  const ofLine = text.includes(":") && gpuNamed(text);
  if (ofLine) return { gpus: [ofLine], rest: [], ignored };
  const { gpus, others } = gpusAmong(text.split(BETWEEN_WORDS).filter(Boolean));
  // A bare 12.1 is a compute capability, but 12.8 can only be a CUDA release.
  const release = others.find((word) => claims.releases.includes(word));
  const toolkit = named?.[1] ?? named?.[2] ?? release;
  const isFiller = (word) => FILLERS.has(word) || (gpus.length > 1 && /^(?:and|or)$/.test(word));
  const rest = others.filter((word) => word !== toolkit && !isFiller(word));
  const hasMeaning = rest.length || gpus.length || toolkit;
  return { gpus: narrowest(gpus), toolkit, rest: hasMeaning ? rest : others, ignored };
}

// The longest name wins. None starts with a word of PTX: L2 is more often the cache than the GPU.
function gpusAmong(words) {
  const [gpus, others] = [[], []];
  let start = 0;
  while (start < words.length) {
    const mayStart = /^(?:cc|\d+)$/.test(words[start]) || !isPtxWord(words[start]);
    const name = mayStart ? words.slice(start, start + MOST_WORDS_IN_GPU_NAME) : [];
    while (name.length && !gpuNamed(name.join(" "))) name.pop();
    if (name.length) gpus.push(gpuNamed(name.join(" ")));
    else others.push(words[start]);
    start += name.length || 1;
  }
  return { gpus, others };
}

// "Blackwell B200" is one GPU, and so is "sm_90 H100".
function narrowest(gpus) {
  const yieldsTo = (gpu, i, other, j) => gpu.includes(other) && (j > i || !other.includes(gpu));
  return gpus.filter((gpu, i) => !gpus.some((other, j) => yieldsTo(gpu, i, other, j)));
}
