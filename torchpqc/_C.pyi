from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import Enum
from threading import Lock
from typing import Any, Self

from torch import Tensor, dtype

compiler: str
nvcc: str
cuda_architectures: str
instruction_sets: dict[str, int]
kernels: list[str]
constants: dict[str, Any]

Params = Mapping[str, int | str | Sequence[int]]

def launch(
    kernel: str, outputs: Sequence[Tensor], inputs: Sequence[Tensor], params: Params, isa: int, /
) -> int: ...
def dry_run(
    kernel: str, outputs: Sequence[Any], inputs: Sequence[Any], params: Params, /
) -> int: ...
def is_capturing(device_index: int, /) -> bool: ...
def copy_on_host(target: Tensor, source: Tensor, /) -> None: ...
def join_bytes(target: Tensor, rows: list[bytes | bytearray | memoryview], /) -> None: ...
def zero(tensors: Iterable[Tensor], /) -> None: ...
def wait_for(lock: Lock, /) -> None: ...

class Cleanup:
    def callback(self, function: Callable[..., object], /, *args: object) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_: object) -> None: ...

# csrc/runtime/plan.h explains the rest.

class Scope(Enum):
    CALL = ...
    KEY = ...
    ROW = ...

class BufferKind(Enum):
    ARGUMENT = ...
    SECRET = ...
    PUBLIC = ...
    VERDICT = ...

class StepKind(Enum):
    KERNEL = ...
    KEY_KERNEL = ...
    WIPE = ...

class Buffer:
    def __init__(self, kind: BufferKind, scope: Scope, row_bytes: int, /) -> None: ...

class View:
    def __init__(
        self, buffer: int, offset: int, of: dtype, shape: Sequence[int], strides: Sequence[int], /
    ) -> None: ...

class Step:
    def __init__(
        self,
        kind: StepKind,
        kernel: str,
        isa: int,
        params: Params,
        outputs: list[View],
        inputs: list[View],
        stream: int,
        waits: list[int],
        /,
    ) -> None: ...

class Plan:
    def __init__(self, buffers: list[Buffer], steps: list[Step], joins: list[int], /) -> None: ...
    def arena_bytes(self) -> list[int]: ...
    def run(
        self,
        arena: Tensor,
        arguments: Sequence[Tensor],
        batch: Sequence[int],
        keys: Sequence[int],
        max_rows: int,
        max_keys: int,
        new_keys: bool,
        last: bool,
        run_step: Callable[[int, list[tuple[Tensor, int, list[int], list[int]]]], None],
        /,
    ) -> bool: ...
    def can_tile(self) -> bool: ...
    def run_tiles(
        self,
        arena: Tensor,
        arguments: Sequence[Tensor],
        batch: Sequence[int],
        keys: Sequence[int],
        dim: int,
        max_size: int,
        threads: int,
        /,
    ) -> bool: ...
