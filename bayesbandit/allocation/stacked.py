"""Records whose arrays have a leading axis of studies."""

from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np


@dataclass(frozen=True)
class Stacked:
    """Indexing one selects studies in all its arrays, other than those named in `SHARED`."""

    SHARED: ClassVar[tuple[str, ...]] = ()

    def __getitem__(self, studies: Any) -> Self:
        selected = {
            field.name: value[studies]
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), np.ndarray | Stacked)
            and field.name not in self.SHARED
        }
        return replace(self, **selected)


def ratio(numerator: Any, denominator: Any, otherwise: Any = 0.0) -> Any:
    """Divide where the denominator is positive."""
    positive = denominator > 0
    return np.where(positive, numerator / np.where(positive, denominator, 1), otherwise)


def inner(left: Any, right: Any) -> Any:
    """The sum of the products of two tables, over their last two axes."""
    return np.einsum("...go,...go->...", left, right)
