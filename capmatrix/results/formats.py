"""The number by which results and recordings say how they are laid out."""

from pathlib import Path

from msgspec import Struct

from capmatrix.model.errors import CapmatrixError


class Header(Struct):
    """Decoded first, since all else may differ in another format."""

    format: int

    def require(self, known: int, path: Path) -> None:
        if self.format > known:
            raise CapmatrixError(
                f"{path} has format {self.format}, so it needs a newer capmatrix; "
                f"upgrade this one, which reads format {known}"
            )
        if self.format != known:
            raise ValueError(f"there is no format {self.format}")
