"""Describes the public surface. As a program, it saves what a release promises to keep.

Run `python -m tests.release.record tests/release/<commit>` in a checkout of that release.
"""

import argparse
import importlib
import inspect
import json
import os
import pickle
import sys
import tempfile
from pathlib import Path
from typing import get_origin
from unittest import mock

import torch

import torchpqc
from torchpqc import age, hpke, keyfiles, ops
from torchpqc.__main__ import _parser

from . import sealed
from .programs import export, seeds

PACKAGES = "ops", "keyfiles", "reference", "hpke", "age", "composition", "testing"
MODULES = "torchpqc", *(f"torchpqc.{name}" for name in PACKAGES)
SCHEME = "ML-KEM-512"


def parameters(function):
    """Each as "name" or "name=default". A keyword-only one starts with ":"."""
    marks = {"KEYWORD_ONLY": ":", "VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
    return [
        marks.get(p.kind.name, "") + p.name + ("" if p.default is p.empty else f"={p.default!r}")
        for p in inspect.signature(function).parameters.values()
    ]


def public_objects():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}", getattr(module, name)
    kem, oracle = torchpqc.kem(SCHEME), torchpqc.reference.kem(SCHEME)
    holders = {"kem": kem, "kem.hazmat": kem.hazmat, "Tuning": torchpqc.Tuning}
    holders |= {
        "Scheme": torchpqc.Scheme,
        "PreparedKey": kem.prepare_public_key(kem.keygen().public_key),
        "hpke.Suite": hpke.Suite("X-Wing", "HKDF-SHA256", "ChaCha20-Poly1305"),
        "age.Identity": age.Identity.generate(),
    }
    for label, holder in holders.items():
        for name in dir(holder):
            if not name.startswith("_"):
                yield f"{label}.{name}", getattr(holder, name)
    for name in set(dir(oracle)) & set(dir(kem)):
        if not name.startswith("_") and callable(getattr(oracle, name)):
            yield f"reference.kem.{name}", getattr(oracle, name)


def schemas():
    """Of the public ops and of those behind a KEM's methods, with their tags."""
    for qualified in sorted(torch._C._dispatch_get_all_op_names()):
        library, _, name = qualified.partition("::")
        if library == "torchpqc" and not name.startswith("_") and name not in ops.fused.__all__:
            op = getattr(torch.ops.torchpqc, name).default
            yield " ".join([str(op._schema), *sorted(tag.name for tag in op.tags)])


def methods():
    """Each op's, on whichever device and with whatever is installed."""
    module = sys.modules[ops.methods.__module__]
    with mock.patch.object(module, "_runs_on", return_value=True):
        for op in sorted({*ops.__all__, *ops.fused.__all__} - {"methods", "use_method"}):
            yield op, ops.methods("cpu", op)


def flags():
    (commands,) = (a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction))
    for command, parser in commands.choices.items():
        for action in parser._actions:
            for flag in action.option_strings:
                yield from (f"{command} {flag} {each}".strip() for each in action.choices or [""])


def surface():
    return {
        "names": {
            name: parameters(value) if callable(value) and not get_origin(value) else None
            for name, value in sorted(public_objects())
        },
        "schemas": list(schemas()),
        "methods": dict(methods()),
        "flags": list(flags()),
        "schemes": torchpqc.schemes(),
    }


class Program(torch.nn.Module):
    """Calls the op behind every method of a KEM, and two of the primitives."""

    def forward(self, keygen_seed, seed):
        kem, rows = torchpqc.kem(SCHEME), seed.shape[0]
        pk, sk = keys = kem.keygen_from_seed(keygen_seed)
        sent = kem.encapsulate_from_seed(pk, seed)
        fixed = [keys, sent, kem.encapsulate_from_seed(pk, seed, check=False)]
        fixed += [kem.decapsulate(sk, sent.ciphertext, check=check) for check in (True, False)]
        fixed += [kem.check_public_key(pk), kem.check_secret_key(sk), kem.check_ciphertext(sent[1])]
        fixed.append(kem.hazmat.decrypt(sk, kem.hazmat.encrypt(pk, seed, seed)))
        fixed += [ops.shake256(seed, pk, length=5, suffix=1), ops.ntt(ops.unpack(seed, 1))]
        drawn = [kem.keygen(rows).public_key, kem.keygen_seed(rows)]
        drawn += [kem.encapsulate(pk, check=check).shared_secret for check in (True, False)]
        return fixed, drawn


def save(folder):
    folder.mkdir()
    sections = []
    for title, entries in surface().items():
        if isinstance(entries, dict):
            lines, ends = [json.dumps({k: v})[1:-1] for k, v in entries.items()], "{}"
        else:
            lines, ends = map(json.dumps, entries), "[]"
        sections.append(f'"{title}": {ends[0]}\n ' + ",\n ".join(lines) + f"\n{ends[1]}")
    (folder / "surface.json").write_text("{" + ",\n".join(sections) + "}\n")

    kem, (keygen_seed, seed) = torchpqc.kem(SCHEME), seeds()
    keys = kem.keygen_from_seed(keygen_seed)
    torch.save((keys, kem.encapsulate_from_seed(keys.public_key, seed)), folder / "results.pt")
    keyfiles.save_public_keys(folder / "public.pem", kem, keys.public_key)
    keyfiles.save_secret_keys(folder / "secret.der", kem, seed=keygen_seed, secret_key=keys[1])

    export(Program(), folder / "program.pt2")
    sealed.save(folder)

    with tempfile.TemporaryDirectory() as cache:
        with mock.patch.dict(os.environ, TORCHPQC_CACHE_DIR=cache):
            tuning = torchpqc.tune(kem, device="cpu", seconds=6)
        (folder / tuning.path.name).write_bytes(tuning.path.read_bytes())
    stored = {
        "kem": kem,
        "method": kem.encapsulate_from_seed,
        "hazmat": kem.hazmat,
        "error": torchpqc.InvalidInputError("message", "public_key", [1]),
        "keys": keyfiles.load_secret_keys(folder / "secret.der"),
        "public": keyfiles.load_public_keys(folder / "public.pem"),
        "tuning": torchpqc.tune(kem, device="cpu", seconds=1, save=False),
    }
    (folder / "objects.pickle").write_bytes(pickle.dumps(stored))
    (folder / "torch-version").write_text(torch.__version__.partition("+")[0] + "\n")


if __name__ == "__main__":
    save(Path(sys.argv[1]))
