"""Bad input is refused with the argument, what was expected, what came, and the likely slip."""

import base64
import copy
import pickle
import re

import numpy as np
import pytest
import torch

import torchpqc
from torchpqc import InvalidInputError, keyfiles, reference, to_bytes
from torchpqc.families import SCHEMES
from torchpqc.families.operations import declared_field

from ..support.facts import FACTS
from ..support.schemes import (
    HYBRID,
    QUICK,
    every_family,
    every_name,
    every_scheme,
    exchange,
    has_hazmat,
    reference_of,
)


def raises(kind, *phrases):
    return pytest.raises(kind, match=re.compile(".*".join(map(re.escape, phrases)), re.DOTALL))


def calls(kem, x):
    """Each tensor argument of each method: its name, a good value, and the call to put it in."""
    methods = [
        (kem.keygen_from_seed, {"seed": x.keygen_seed}),
        (kem.encapsulate, {"public_key": x.public_key}),
        (kem.encapsulate_from_seed, {"public_key": x.public_key, "seed": x.seed}),
        (kem.decapsulate, {"secret_key": x.secret_key, "ciphertext": x.ciphertext}),
        (kem.check_public_key, {"public_key": x.public_key}),
        (kem.check_secret_key, {"secret_key": x.secret_key}),
        (kem.check_ciphertext, {"ciphertext": x.ciphertext}),
        (kem.prepare_public_key, {"public_key": x.public_key}),
        (kem.prepare_secret_key, {"secret_key": x.secret_key}),
    ]
    if has_hazmat(kem):
        message = x.seed.new_zeros(*x.seed.shape[:-1], kem.hazmat.message_bytes)
        coins = x.seed.new_zeros(*x.seed.shape[:-1], kem.hazmat.coins_bytes)
        inner = x.ciphertext[..., : kem.hazmat.ciphertext_bytes]
        methods += [
            (kem.hazmat.encrypt, {"public_key": x.public_key, "message": message, "coins": coins}),
            (kem.hazmat.decrypt, {"secret_key": x.secret_key, "ciphertext": inner}),
        ]
    for method, arguments in methods:
        for name, good in arguments.items():
            if good.shape[-1]:
                yield name, good, lambda value, m=method, a=arguments, n=name: m(**{**a, n: value})


@every_scheme
def test_wrong_types_are_refused_with_a_hint(kem):
    x = exchange(kem, 2)
    for name, good, call in calls(kem, x):
        for value, *phrases in [
            (None, "expected a uint8 tensor, got NoneType"),
            (to_bytes(good[0]), "got bytes", "from_bytes"),
            (to_bytes(good), "got list", "from_bytes"),
            (list(good), "got list", "torch.stack"),
            (good.numpy(), "got ndarray", "from_dlpack"),
            (torchpqc.KeyPair(good, good), "got KeyPair", "public_key or secret_key"),
            (good.float(), "expected dtype uint8, got float32"),
            (good.view(torch.int8), "got int8", ".view(torch.uint8)"),
            (good.to_sparse(), "expected a dense tensor"),
        ]:
            with raises(TypeError, f"{name}: ", *phrases):
                call(value)


@every_scheme
def test_wrong_lengths_are_refused_with_the_expected_shape(kem, device):
    for name, good, call in calls(kem, exchange(kem, 5, device=device)):
        size = good.shape[-1]
        expected = f"{name}: expected shape [..., {size}] for {kem.name}, got "
        for value, *phrases in [
            (good[:, 1:], expected, f"[5, {size - 1}]"),
            (good[:0, :0], expected, "[0, 0]"),
            (good.T, expected, "last dimension"),
            (good.repeat(61, 1).flatten(), expected, "305 rows end to end"),
            (good[0, 0], f"{name}: expected rows of bytes"),
        ]:
            with raises(ValueError, *phrases):
                call(value)


@every_scheme
def test_likely_slips_are_named(kem):
    x = exchange(kem, 2)
    with raises(ValueError, "secret_key: ", "are arguments swapped?"):
        kem.decapsulate(x.ciphertext, x.secret_key)
    with raises(ValueError, "public_key: ", "size of a secret key"):
        kem.encapsulate(x.secret_key)
    with raises(ValueError, "ciphertext: ", "shared secret"):
        kem.decapsulate(x.secret_key, x.shared_secret)
    if kem.keygen_seed_bytes != kem.secret_key_bytes:
        with raises(ValueError, "secret_key: ", "size of a seed", "keygen_from_seed"):
            kem.decapsulate(x.keygen_seed, x.ciphertext)
    if has_hazmat(kem) and (salt := kem.ciphertext_bytes - kem.hazmat.ciphertext_bytes):
        with raises(ValueError, "ciphertext: ", f"no salt: drop the last {salt} bytes"):
            kem.hazmat.decrypt(x.secret_key, x.ciphertext)
    with raises(TypeError, "check: expected True or False, got NoneType"):
        kem.encapsulate(x.public_key, check=None)
    with raises(TypeError, "batch: expected an int or a shape, got Tensor", "_from_seed"):
        kem.keygen(x.keygen_seed)
    with raises(TypeError, "batch: ", "got str", "device="):
        kem.keygen("cpu")


def test_another_parameter_set_is_named():
    pk, _ = torchpqc.kem("ML-KEM-512").keygen()
    with raises(ValueError, "[..., 1184] for ML-KEM-768, got [800]", "belongs to ML-KEM-512"):
        torchpqc.kem("ML-KEM-768").encapsulate(pk)


@every_family
def test_batches_that_do_not_broadcast_are_refused(kem):
    x = exchange(kem, 3)
    with raises(ValueError, "ciphertext: ", "broadcasts with [3]", "got [2]"):
        kem.decapsulate(x.secret_key, x.ciphertext[:2])
    with raises(
        ValueError, "public_key: ", "broadcasts with [4], from batch, got [3]", "[:, None]"
    ):
        kem.encapsulate(x.public_key, batch=4)
    for call in (kem.keygen, lambda batch: kem.encapsulate(x.public_key[0], batch=batch)):
        for batch in (1e3, True, None, (2, 1.5), np.array([2, 3])):
            with raises(TypeError, "batch: expected an int or a shape"):
                call(batch)
        with raises(ValueError, "batch: expected sizes of 0 or more, got -1"):
            call((2, -1))


def test_no_hint_would_pair_every_key_with_every_row(kem):
    x, suite = exchange(kem, 3), torchpqc.hpke.Suite(kem)
    with raises(ValueError, "ciphertext: ", "got [3, 2]", "key[:, None]"):
        kem.decapsulate(x.secret_key, x.ciphertext[:, None].expand(3, 2, -1))
    for call in (
        lambda: kem.decapsulate(x.secret_key, x.ciphertext[:2]),
        lambda: suite.seal(x.public_key, x.seed[:2]),
        lambda: suite.seal(x.public_key[0], x.seed, aad=x.seed[:2]),
    ):
        with pytest.raises(ValueError, match=r"from the arguments before it.*, got \[2\]$"):
            call()


@every_name
def test_the_size_of_hex_or_base64_is_named_whatever_else_has_it(kem):
    for field in ("public_key", "secret_key", "ciphertext", "keygen_seed", "encapsulation_seed"):
        size = getattr(kem, f"{field}_bytes")
        hint = declared_field(SCHEMES[kem.name], field).hint
        assert "hex" in hint((2 * size,))
        assert "base64" in hint((len(base64.b64encode(bytes(size))),))
        assert "base64" in hint((len(base64.encodebytes(bytes(size))),))
        assert "unflatten" not in hint((3 * size,)) + hint((4 * size,))
        assert field.endswith("key") or "keygen_from_seed" not in hint((kem.keygen_seed_bytes,))


@every_family
@pytest.mark.parametrize("other", ["meta", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_operands_on_different_devices_are_refused(kem, other):
    x = exchange(kem, 2)
    with raises(ValueError, "ciphertext: expected a tensor on cpu, like secret_key", other):
        kem.decapsulate(x.secret_key, x.ciphertext.to(other))
    with raises(ValueError, f"seed: expected a tensor on {other}", "got one on cpu"):
        kem.encapsulate_from_seed(x.public_key.to(other), x.seed)


def test_a_device_without_kernels_is_refused(kem):
    with raises(ValueError, "device: expected cpu or cuda, got mps"):
        kem.keygen(device="mps")


@every_scheme
def test_seeds_never_broadcast(kem, device):
    x = exchange(kem, 3, device=device)
    for name, good, call in calls(kem, x):
        if name in ("seed", "coins"):
            windows = good.flatten().unfold(0, good.shape[-1], 1)[:3]
            for shared in (good[0].expand(3, -1), windows):
                with raises(ValueError, f"{name}: expected rows that share no memory", "never"):
                    call(shared)
    for shared in (x.seed[0], x.seed[:1]):
        with raises(ValueError, "seed: expected the whole batch shape [3]", "never broadcast"):
            kem.encapsulate_from_seed(x.public_key, shared)


CHECKED = [*QUICK, HYBRID, "Classic-McEliece-6960119", "Classic-McEliece-6960119f", "LWE-1024"]
CHECKS = [(name, field) for name in CHECKED for field in FACTS[name].spoilers]


def use(kem, field, x, **kwargs):
    if field == "public_key":
        return kem.encapsulate_from_seed(x.public_key, x.seed, **kwargs).shared_secret
    return kem.decapsulate(x.secret_key, x.ciphertext, **kwargs)


@pytest.mark.parametrize(("kem", "field"), CHECKS, indirect=["kem"])
def test_failed_rows_are_listed_and_harm_no_others(kem, field, device):
    x, bad = exchange(kem, 2, 3, device=device), [1, 5]
    for row in bad:
        FACTS[kem.name].spoilers[field](getattr(x, field).flatten(0, 1)[row])
    ok = getattr(kem, f"check_{field}")(getattr(x, field))
    assert ok.tolist() == [[True, False, True], [True, True, False]]
    with raises(InvalidInputError, f"{field}: 2 of 6 rows failed", kem.name, ": 1, 5.") as caught:
        use(kem, field, x)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value)), copy.copy(caught.value)):
        assert isinstance(error, ValueError)
        assert (error.argument, error.rows, str(error)) == (field, bad, str(caught.value))

    for size in (2**9, 2**12, 2**16):  # What the allocator hands out next is junk.
        torch.full((size,), 0xA5, dtype=torch.uint8, device=device)
    secrets, oracle = use(kem, field, x, check=False), reference_of(kem)
    assert torch.equal(secrets[ok], x.shared_secret[ok])
    _, seed, pk, sk, _, ct = (to_bytes(tensor[0, 1]) for tensor in x)
    sent, received = oracle.encapsulate_from_seed(pk, seed)[0], oracle.decapsulate(sk, ct)
    assert to_bytes(secrets[0, 1]) == (sent if field == "public_key" else received)


@pytest.mark.parametrize("kem", [HYBRID], indirect=True)
def test_a_row_must_pass_every_check_of_its_field(kem, device):
    pk = exchange(kem, 4, device=device).public_key
    pk[1, 800:803] = 255
    with raises(InvalidInputError, "(in its ML-KEM-768 key, a coefficient is not below 3329): 1."):
        kem.encapsulate(pk)
    pk[3, :3] = 255
    with raises(InvalidInputError, "(in its ML-KEM-512 key", ", or in its ML-KEM-768", ": 1, 3."):
        kem.encapsulate(pk)
    assert kem.check_public_key(pk).tolist() == [True, False, True, False]


def test_a_key_is_checked_for_an_empty_batch_too(kem, device):
    with raises(InvalidInputError, "1 of 1 rows"):
        kem.encapsulate(torch.full((1184,), 255, dtype=torch.uint8, device=device), batch=0)


def test_rows_index_the_argument_that_failed(kem, device):
    pk = exchange(kem, device=device).public_key
    FACTS[kem.name].spoilers["public_key"](pk)
    with raises(InvalidInputError, "1 of 1 rows") as one:
        kem.encapsulate(pk, batch=100)
    with raises(InvalidInputError, "100 of 100 rows", "6, 7, ...") as many:
        kem.encapsulate(pk.expand(100, -1))
    assert (one.value.rows, many.value.rows) == ([0], list(range(100)))
    assert kem.encapsulate(pk, batch=100, check=False).ciphertext.shape[0] == 100


@every_name
def test_names_ignore_case_hyphens_and_underscores(kem):
    for spelling in (kem.name.lower(), kem.name.replace("-", "_"), "-".join(kem.name.upper())):
        assert torchpqc.kem(spelling).name == kem.name
        assert kem.name == HYBRID or reference.kem(spelling) is reference.kem(kem.name)
    assert pickle.loads(pickle.dumps(kem)) == kem
    assert len({kem, eval(repr(kem))}) == 1
    with raises(ValueError, "name: expected one of", "Did you mean", kem.name):
        torchpqc.kem(kem.name[:-1] + "x")


def test_a_name_like_no_scheme_gets_no_suggestion():
    with pytest.raises(ValueError, match=r"got 'RSA'$"):
        torchpqc.kem("RSA")
    with raises(TypeError, "name: expected a str, got int"):
        torchpqc.kem(768)
    with raises(ValueError, "name: expected one of ML-KEM-512"):
        reference.kem("RSA")
    with raises(ValueError, "scheme: expected one of torchpqc.schemes(), got 'RSA'"):
        torch.ops.torchpqc.keygen_from_seed(torch.zeros(64, dtype=torch.uint8), "RSA")


def test_encoded_bytes_are_named_and_never_taken_for_rows():
    kem = torchpqc.kem("ML-KEM-768")
    pk = exchange(kem).public_key
    for cause, data in {
        "in hex": to_bytes(pk).hex().encode(),
        "in base64": base64.b64encode(to_bytes(pk)),
        "keyfiles": keyfiles.dump_public_keys(kem, pk, encoding="der"),
        "PEM": keyfiles.dump_public_keys(kem, pk),
    }.items():
        with raises(ValueError, "public_key: ", cause) as caught:
            kem.encapsulate(torchpqc.from_bytes(data))
        assert "unflatten" not in str(caught.value)
