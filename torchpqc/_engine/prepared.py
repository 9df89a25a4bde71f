"""Keys that were checked and expanded ahead of their use."""

from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.utils import _pytree


class PreparedKey:
    """One key or a batch, from `KEM.prepare_public_key` or `KEM.prepare_secret_key`.

    A KEM takes it wherever it takes the key itself, and gives the same results. It holds its own
    copy of the key, cannot be pickled, and shows no bytes in its repr.

    Attributes:
        scheme: The name of its KEM.
        kind: "public_key" or "secret_key".
    """

    def __init__(
        self,
        rows: Tensor,
        scheme: str,
        kind: str,
        key_bytes: int,
        owner: "PreparedKey | None" = None,
    ) -> None:
        self.scheme, self.kind = scheme, kind
        self._rows, self._key_bytes = rows, key_bytes
        self._owner = owner  # The prepared key that this one is a view of.
        self._zeroed = False

    @property
    def device(self) -> torch.device:
        return self._rows.device

    @property
    def batch(self) -> torch.Size:
        """The shape of the batch of keys, which is empty for one key."""
        return self._rows.shape[:-1]

    @property
    def nbytes(self) -> int:
        """The memory that the keys and their expansions take."""
        return self._rows.numel()

    def __getitem__(self, index: Any) -> "PreparedKey":
        """A view of the batch, as `keys[0]` or `keys[:, None]`. It copies nothing."""
        parts = index if isinstance(index, tuple) else (index,)
        for part in parts:
            if isinstance(part, bool) or not (
                part is None or part is ... or isinstance(part, int | slice)
            ):
                raise TypeError(
                    f"index: expected ints, slices, None or ..., got {type(part).__name__}. Any "
                    "other index would copy the keys, and zero_() would miss the copy"
                )
        rows = self._live_rows()[(*parts, slice(None))]
        return PreparedKey(rows, self.scheme, self.kind, self._key_bytes, self._owner or self)

    def zero_(self) -> None:
        """Overwrites the keys and their expansions. Using it or a view afterwards is an error."""
        if self._owner is not None:
            raise ValueError(
                f"{self.kind}: expected the prepared key itself, got a view of it. Call zero_() on "
                f"what prepare_{self.kind} returned"
            )
        self._zeroed = True
        with torch.inference_mode():  # Only there can a tensor that was made there be written.
            self._rows.zero_()

    def __repr__(self) -> str:
        state = "zeroed" if (self._owner or self)._zeroed else f"on {self.device}"
        return f"PreparedKey(<{self.kind} {list(self.batch)} of {self.scheme}, {state}>)"

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a prepared key cannot be pickled or copied, since its layout may change. Store the "
            "key itself, and prepare it again"
        )

    def _live_rows(self) -> Tensor:
        if (self if self._owner is None else self._owner)._zeroed:
            raise ValueError(f"{self.kind}: this prepared key has been zeroed")
        return self._rows

    def _rows_for(self, scheme: str, kind: str, *, expanded: bool) -> Tensor:
        """The tensor for an argument of that kind: the prepared rows, or the plain key."""
        if self.scheme != scheme or self.kind != kind:
            raise ValueError(
                f"{kind}: expected a {kind.replace('_', ' ')} of {scheme}, got a prepared "
                f"{self.kind.replace('_', ' ')} of {self.scheme}"
            )
        rows = self._live_rows()
        return rows if expanded else rows[..., : self._key_bytes]


# So that vmap can map over a batch of them. Having no serialized name, they cannot be the inputs or
# the results of a saved program.
_pytree.register_pytree_node(
    PreparedKey,
    lambda key: ([key._live_rows()], (key.scheme, key.kind, key._key_bytes)),
    lambda rows, facts: PreparedKey(*rows, *facts),
    flatten_with_keys_fn=lambda key: (
        [(_pytree.GetAttrKey("_rows"), key._live_rows())],
        (key.scheme, key.kind, key._key_bytes),
    ),
)
