"""Looks for an operation's secrets in the memory that torch's allocator hands out next.

Memory is compared by 64-bit fingerprints of aligned groups of 8 or 64 bytes. A fingerprint counts
as secret if it occurs in what the operation was given or wrote, and not in a public baseline: an
unrelated call that has only the public keys.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from torchpqc import KEM, ops
from torchpqc._engine import plans
from torchpqc._runtime import native
from torchpqc._runtime.secrets import zero
from torchpqc._runtime.shapes import as_tuple
from torchpqc.hpke import Suite
from torchpqc.hpke._algorithms import KEM_IDS

from .scope import Outcome, Scope

_KDFS_AND_CIPHERS = ("HKDF-SHA256", "ChaCha20-Poly1305"), ("SHAKE256", "AES-256-GCM")
_MAX_FINGERPRINTS = 4096  # Of each length, from each buffer.
_SMALL_BLOCK = 1 << 20  # The allocator serves requests up to this size from a pool of their own.
# A fingerprint covers one word or eight, since one word of a sparse or small secret could occur
# anywhere. To rule out chance matches, a group needs this many bytes that differ from the byte
# before them. The bytes of a single word are sorted first, so all eight must be distinct.
_MIN_CHANGES = {1: 7, 8: 14}


def _groups(tensor: Tensor, words: int) -> Tensor:
    data = tensor.reshape(-1).view(torch.uint8)
    return data[: len(data) // (8 * words) * 8 * words].view(-1, 8 * words)


def _fingerprints(groups: Tensor) -> Tensor:
    fingerprints, *others = groups.view(torch.int64).unbind(-1)
    for word in others:
        fingerprints = (fingerprints ^ fingerprints >> 29) * 0x2545F4914F6CDD1D + word
    return fingerprints


def _distinctive_fingerprints(secrets: Sequence[Tensor]) -> Tensor:
    """Samples the buffers, and keeps the groups that are too varied to recur by chance."""
    found = [torch.empty(0, dtype=torch.int64, device="cpu")]
    for words, min_changes in _MIN_CHANGES.items():
        for groups in (_groups(secret, words) for secret in secrets):
            groups = groups[:: len(groups) // _MAX_FINGERPRINTS + 1].cpu()
            varied = groups.sort().values if words == 1 else groups
            found.append(_fingerprints(groups[(varied.diff() != 0).sum(-1) >= min_changes]))
    return torch.cat(found)


def _occur_in(fingerprints: Tensor, buffers: Sequence[Tensor]) -> Tensor:
    """Returns whether each of the sorted fingerprints occurs anywhere in the buffers."""
    found = torch.zeros_like(fingerprints, dtype=torch.bool)
    for buffer in buffers:
        for piece in _groups(buffer, 1).split(2**24):
            present = torch.cat([_fingerprints(_groups(piece, words)) for words in _MIN_CHANGES])
            indices = torch.searchsorted(fingerprints[:-1], present)
            found[indices[fingerprints[indices] == present]] = True
    return found


@contextlib.contextmanager
def _each_launch(instead: Callable[..., int]) -> Iterator[None]:
    with (
        mock.patch.object(native, "launch", instead),
        mock.patch.object(plans, "get", plans.get_stepwise),
    ):
        yield


@contextlib.contextmanager
def _without_wiping() -> Iterator[list[Tensor]]:
    """Also collects a copy of all that a kernel writes."""
    launch, written = native.launch, list[Tensor]()

    def skipping(kernel: str, outputs: Sequence[Tensor], *rest: Any) -> int:
        if kernel == "wipe":
            return 0
        unusable = launch(kernel, outputs, *rest)
        written.extend(out.clone(memory_format=torch.contiguous_format) for out in outputs)
        return unusable

    with _each_launch(skipping):
        yield written


@contextlib.contextmanager
def _allocations() -> Iterator[list[Tensor]]:
    """Holds on to all that is allocated inside, whether or not the library calls it secret."""
    kept, empty = [], torch.empty

    def keeping(*args: Any, **kwargs: Any) -> Tensor:
        kept.append(empty(*args, **kwargs).zero_())
        return kept[-1]

    with mock.patch.object(torch, "empty", keeping):
        yield kept


def _free_blocks(device: torch.device) -> list[Tensor]:
    """Allocates all that the allocator has cached for the current stream."""
    taken: list[Tensor] = []
    owner = device.index, torch.cuda.current_stream(device).cuda_stream, (0, 0)
    while sizes := [
        min(block["size"], _SMALL_BLOCK) if segment["segment_type"] == "small" else block["size"]
        for segment in torch.cuda.memory_snapshot()
        if (segment["device"], segment["stream"], tuple(segment["segment_pool_id"])) == owner
        for block in segment["blocks"]
        if block["state"] == "inactive"
        and (segment["segment_type"] == "small" or block["size"] > _SMALL_BLOCK)
    ]:
        taken += (torch.empty(size, dtype=torch.uint8, device=device) for size in sorted(sizes))
    return taken


def _found_after(call: Callable[[], Any], secrets: Tensor) -> int:
    """How many of the secrets are in fresh memory, while the call's results still live."""
    if secrets.is_cuda:
        zero(_free_blocks(secrets.device))
        torch.cuda.empty_cache()
        results = as_tuple(call())
        fresh = _free_blocks(secrets.device)
    else:  # What malloc returns next is unpredictable, so search every buffer that is freed.
        with _allocations() as kept:
            results = as_tuple(call())
        fresh = [t for t in kept if t.data_ptr() not in map(Tensor.data_ptr, results)]
    found = int(_occur_in(secrets, fresh).sum())
    zero(results)
    return found


def _with_seeds(seeds: Tensor, call: Callable[[], Any]) -> Any:
    """Makes a call with these seeds substituted for the randomness that it draws."""
    launch, rows = native.launch, iter(seeds)

    def known(kernel: str, outputs: Sequence[Tensor], *rest: Any) -> int:
        unusable = launch(kernel, outputs, *rest)
        for row in outputs[0] if kernel == "random_rows" else ():
            row.copy_(next(rows))
        return unusable

    with _each_launch(known):
        return call()


def _probe(scope: Scope, kem: KEM) -> Outcome:
    rows = 5 if kem.ciphertext_bytes < 2**22 else 1
    key_seed = scope.bytes(rows, kem.keygen_seed_bytes)
    seed, other = (scope.bytes(rows, kem.encapsulation_seed_bytes) for _ in range(2))
    pk, sk = kem.keygen_from_seed(key_seed)
    ct, shared_ct = (kem.encapsulate_from_seed(key, seed).ciphertext for key in (pk, pk[:1]))
    prepared = kem.prepare_secret_key(sk)
    main: list[Callable[[], Any]] = [
        lambda: _with_seeds(key_seed, lambda: kem.keygen(rows, device=scope.device)),
        lambda: kem.keygen_from_seed(key_seed),
        lambda: _with_seeds(seed, lambda: kem.encapsulate(pk)),
        lambda: kem.encapsulate_from_seed(pk[:1], seed),
        lambda: kem.decapsulate(sk, ct),
        lambda: kem.decapsulate(sk[:1], shared_ct),
        lambda: kem.decapsulate(prepared, ct),
    ]
    auxiliary: list[Callable[[], Any]] = [  # These may have no secret scratch at all.
        lambda: kem.check_secret_key(sk),
        lambda: kem.prepare_secret_key(sk)._rows,
    ]
    given = [key_seed, seed]
    if hazmat := getattr(kem, "hazmat", None):
        message, coins = (scope.bytes(rows, n) for n in (hazmat.message_bytes, hazmat.coins_bytes))
        given += [message, coins]
        auxiliary += [
            lambda: hazmat.encrypt(pk, message, coins),
            lambda: hazmat.decrypt(sk, ct[:, : hazmat.ciphertext_bytes]),
        ]

    def public_baseline() -> None:
        for key in (pk, pk[:1]):
            kem.encapsulate_from_seed(key, other)

    return _search(scope, kem.name, given, main, auxiliary, public_baseline)


def _probe_suite(scope: Scope, suite: Suite) -> Outcome:
    kem = suite.kem
    pk, sk = kem.keygen_from_seed(key_seed := scope.bytes(5, kem.keygen_seed_bytes))
    seed, other = (scope.bytes(5, kem.encapsulation_seed_bytes) for _ in range(2))
    text = scope.bytes(5, 20_000)  # Long enough for a GPU to keep the sums of segments.
    message, enc = suite.seal_from_seed(pk, text, seed), kem.encapsulate_from_seed(pk, seed)[1]
    main: list[Callable[[], Any]] = [
        lambda: suite.seal_from_seed(pk, text, seed),
        lambda: suite.open(sk, message),
        lambda: suite.receive_export(sk, enc, b"", 64),
    ]

    def public_baseline() -> None:
        suite.seal_from_seed(pk, ~text, other)
        suite.send_export_from_seed(pk, b"", 64, other)
        ops.concat(message)

    return _search(scope, suite._scheme(), [key_seed, seed, text], main, [], public_baseline)


def _search(
    scope: Scope,
    subject: str,
    given: Sequence[Tensor],
    main: list[Callable[[], Any]],
    auxiliary: list[Callable[[], Any]],
    public_baseline: Callable[[], None],
) -> Outcome:
    """Passes if no call leaves a secret behind, and each main call does once wiping is off."""
    seen = [_distinctive_fingerprints(given)]
    for call in main + auxiliary:
        with _without_wiping() as written:
            call()
        seen.append(_distinctive_fingerprints(written))
    with _without_wiping() as written, _allocations() as kept:
        public_baseline()
    candidates = torch.cat(seen).unique().to(scope.device)
    secrets = candidates[~_occur_in(candidates, kept + written)]
    del kept, written

    with _without_wiping():
        control = min(_found_after(call, secrets) for call in main)
    left = sum(_found_after(call, secrets) for call in main + auxiliary)
    detail = (
        f"{left} of {len(secrets):,} fingerprints left, "
        f"and without wiping at least {control} a call"
    )
    return Outcome(subject, control > 0 and not left, detail)


def leftovers(scope: Scope) -> Iterator[Outcome]:
    for kem in scope.kems():
        yield _probe(scope, kem)
        if kem.name in KEM_IDS:
            yield from (_probe_suite(scope, Suite(kem, *names)) for names in _KDFS_AND_CIPHERS)
