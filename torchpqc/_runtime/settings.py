"""The choices that change how fast a KEM operation runs, and never its bytes."""

from contextvars import ContextVar
from typing import NamedTuple

from .native import CONSTANTS

MAX_STREAMS: int = CONSTANTS["max_streams"]


class Settings(NamedTuple):
    # The scratch of a chunk, as a multiple of the device's usual amount.
    chunk: float = 1
    # Below this many Keccak states, a hash gives each a whole warp. On an H200 a block takes a
    # thread 5.6 us, a pair 3.7 us up to 8,448 states, and warps 2.2 us for 512 and 3.8 us for
    # 1,680. A call with under a quarter as many rows takes its algorithm's form for few rows, if
    # any.
    few_states: int = 1680
    # The streams of a GPU on which independent kernels run side by side.
    streams: int = MAX_STREAMS
    # Pairs of an op and its method, for those that do not take "native".
    methods: tuple[tuple[str, str], ...] = ()

    def method(self, op: str) -> str | None:
        return dict(self.methods).get(op) if self.methods else None

    def changes(self) -> str:
        """How they differ from the defaults."""
        numbers = ((name, getattr(self, name)) for name in ("chunk", "few_states", "streams"))
        changed = [(name, f"{x:g}") for name, x in numbers if x != getattr(DEFAULTS, name)]
        return ", ".join(map("=".join, [*changed, *self.methods]))


DEFAULTS = Settings()

# None unless tuning or a benchmark overrules what is saved.
current: ContextVar[Settings | None] = ContextVar("torchpqc settings", default=None)


def in_force() -> Settings:
    return current.get() or DEFAULTS


class Using:
    """A scope in which some settings are in force."""

    __slots__ = ("_settings", "_token")

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def __enter__(self) -> None:
        self._token = current.set(self._settings)

    def __exit__(self, *_: object) -> None:
        current.reset(self._token)
