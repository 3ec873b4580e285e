"""GPUs by the names that people, nvidia-smi and lspci give them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from capmatrix.model.errors import CapmatrixError, either, nearest
from capmatrix.model.gpu import GpuDevice, any_gpu, capability
from capmatrix.model.target import Target, number_of, target_name
from capmatrix.table.hardware.files import read_data
from capmatrix.table.hardware.groups import targets_of_group

_LONGEST_NAME = 300
# A bare number from here on is a product, such as 970, and not compute capability 97.0.
_FIRST_MODEL_NUMBER = 300
# People mix up GT, GTX and RTX. Before Pascal, a wrong series is more often another product.
FIRST_WITH_ANY_SERIES = 60

_DECORATION = re.compile(r"^gpu ?\d+:|\(uuid: [^()]*\)|^\d{1,3} ?[x×](?!\d)|[®™]|\((?:r|tm)\)")
_GLUED = re.compile(
    r"\b(?:nvidia|geforce|quadro|tesla|rtx|gtx|gt(?=\d)|pro(?=\d))(?=\w)"
    r"|\d(?=ti|super|sxm|pcie|nvl|ada)|\bti(?=super)"
)
# People write 4070S for the Super, and 3060M for the laptop part.
_SHORT_SUFFIX = re.compile(r"(\d\d[5-9]0)[sm]")
_LSPCI = re.compile(r"\b([a-z]{2}\d\d[\db])\w{0,4}(?: / \S{1,20})? \[")
_STATED = re.compile(r"\b(?:capability|cc)(?: \(cc\))?:? (?:sm_)?(\d{1,2}\.?\d)\b")
_HOW_TO_ASK = "`nvidia-smi --query-gpu=compute_cap --format=csv` prints it"

NAME_PATTERNS = {
    "decoration": _DECORATION,
    "glued": _GLUED,
    "short_suffix": _SHORT_SUFFIX,
    "lspci": _LSPCI,
    "stated": _STATED,
}
"""The page's scripts read names with these too, so they must also be valid in JavaScript."""


@dataclass(frozen=True)
class Product:
    name: str
    number: int
    """Its compute capability, as 90 for 9.0."""


@dataclass(frozen=True)
class _Name:
    """A name taken apart: the model of "Quadro RTX 6000" is 6000."""

    model: str
    series: frozenset[str]
    qualifiers: frozenset[str]
    is_mobile: bool


@dataclass(frozen=True)
class Products:
    listed: tuple[Product, ...]
    chips: Mapping[str, int]
    """Compute capabilities by the chip's name, in lower case."""
    words: Mapping[str, re.Pattern[str]]
    examples: Mapping[int, Sequence[str]]
    """The best-known names of each compute capability."""

    def find(self, name: str) -> list[Product]:
        """The products that a name may mean. The whole name must be known."""
        text = name.lower().strip()
        if len(text) > _LONGEST_NAME:
            return []
        chip = match[1] if (match := _LSPCI.search(text)) else text
        if chip in self.chips:
            return [Product(chip.upper(), self.chips[chip])]
        asked = self._parse(text)
        mobile = self._of_model(f"{asked.model}m", asked) if asked.is_mobile else []
        found = mobile or self._of_model(asked.model, asked)
        if not found and (short := _SHORT_SUFFIX.fullmatch(asked.model)):
            found = self._of_model(short[1], asked)
        return found

    def hint(self, name: str) -> str:
        models = nearest(self._parse(name[:_LONGEST_NAME].lower()).model, self._by_model)
        close = [self._by_model[model][-1][1].name for model in models]
        return f" (did you mean {either(close)}?)" if close else ""

    def _of_model(self, model: str, asked: _Name) -> list[Product]:
        named = self._by_model.get(model, [])
        fitting = [(n, product) for n, product in named if asked.qualifiers <= n.qualifiers]
        exact = [
            p for n, p in fitting if (n.series, n.qualifiers) == (asked.series, asked.qualifiers)
        ]
        shortened = [p for n, p in fitting if asked.series <= n.series]
        mistaken = [p for _, p in fitting if p.number >= FIRST_WITH_ANY_SERIES]
        return exact or shortened or mistaken

    @cached_property
    def _by_model(self) -> Mapping[str, list[tuple[_Name, Product]]]:
        found: dict[str, list[tuple[_Name, Product]]] = {}
        for product in self.listed:
            name = self._parse(product.name.lower())
            found.setdefault(name.model, []).append((name, product))
        return found

    def _parse(self, text: str) -> _Name:
        text = " ".join(re.findall(r"[^\W_]+", _DECORATION.sub(" ", text)))
        # Three passes take "nvidiageforcertx4070tisuper" apart.
        for _ in range(3):
            text = _GLUED.sub(r"\g<0> ", text)
        found = {}
        for kind, pattern in self.words.items():
            found[kind] = frozenset(pattern.findall(text))
            text = pattern.sub("", text)
        model = text.replace(" ", "")
        return _Name(model, found["series"], found["qualifiers"], bool(found["mobile"]))


@cache
def products() -> Products:
    data = read_data("products")
    return Products(
        tuple(Product(name, _number(key)) for key, names in data["gpus"].items() for name in names),
        {name.lower(): _number(key) for key, names in data["chips"].items() for name in names},
        {kind: re.compile(rf"\b(?:{'|'.join(words)})\b") for kind, words in data["words"].items()},
        {_number(key): names for key, names in data["examples"].items()},
    )


def gpu_named(spelling: object) -> GpuDevice:
    """A GPU that need not be in this machine, by its product name or its compute capability."""
    text = " ".join(str(spelling).lstrip("\ufeff").split())
    if number := _capability_in(text):
        return any_gpu(number)
    if not (found := products().find(text)):
        raise CapmatrixError(
            f'"{text[:_LONGEST_NAME]}" is not a GPU that the table knows{products().hint(text)}; '
            "a compute capability such as 9.0 will do"
        )
    first = found[0]
    if any(other.number != first.number for other in found):
        raise CapmatrixError(_ambiguous(text, found))
    is_clear = not text.isdigit() and not _LSPCI.search(text.lower())
    return GpuDevice(0, text if is_clear else first.name, first.number, "")


def gpus_named(spelling: str, known: Sequence[Target]) -> list[GpuDevice]:
    """As `gpu_named`, but also for a generation, and for several GPUs with commas between them."""
    parts = [] if _capability_in(spelling) else re.split(r"[,;\n]", spelling)
    gpus = []
    for part in [part.strip() for part in parts if part.strip()] or [spelling]:
        group = targets_of_group(part, known)
        gpus += [any_gpu(target.number) for target in group] or [gpu_named(part)]
    return gpus


def _capability_in(text: str) -> int | None:
    stated = _STATED.search(text.lower())
    try:
        number = _number(stated[1] if stated else text)
    except CapmatrixError:
        return None
    return number if number < _FIRST_MODEL_NUMBER else None


def _ambiguous(text: str, found: Sequence[Product]) -> str:
    if len({product.name for product in found}) == 1:
        numbers = either((capability(product.number) for product in found), "and")
        return (
            f"the {found[0].name} was sold with chips of compute capability {numbers}; "
            f"give yours instead of the name ({_HOW_TO_ASK})"
        )
    names = either(f"{product.name} ({capability(product.number)})" for product in found)
    return f'"{text}" may be the {names}; give the whole name or the compute capability'


def _number(spelling: str) -> int:
    return number_of(target_name(spelling))
