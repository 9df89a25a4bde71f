"""The strategies give what they say, and check_kem finds planted faults and shrinks them."""

import pickle
import re

import pytest
import torch
from hypothesis import find, given, settings
from hypothesis import strategies as st

import torchpqc
from native_build import ROOT
from torchpqc import ops, testing
from torchpqc._runtime.memory import shares_memory
from torchpqc.composition import Check, constant
from torchpqc.testing import Layout, Mismatch, check_kem

from .support.hybrid import registrations_undone
from .support.own import TAG, Dh, Reference
from .support.schemes import seeded


@pytest.fixture(autouse=True)
def _own_table():
    with registrations_undone():
        yield


@settings(max_examples=30)
@given(st.data(), testing.batch_shapes(), testing.layouts())
def test_a_layout_keeps_the_values_of_a_shape_that_broadcasts(data, batch, layout):
    shape = data.draw(testing.broadcastable(batch))
    assert torch.broadcast_shapes(shape, batch) == batch
    original = seeded(shape, 5).to(data.draw(st.sampled_from([torch.int8, torch.float64])))
    tensor = layout(original)
    assert torch.equal(tensor, original)
    assert not shares_memory(tensor)
    assert eval(repr(layout)) == layout


@pytest.mark.parametrize(
    ("layout", "strides"),
    [
        (Layout(), (12, 4, 1)),
        (Layout(offset=3, padding=1), (15, 5, 1)),
        (Layout(step=2), (24, 8, 2)),
        (Layout(outer_step=2), (24, 4, 1)),
        (Layout(order="swapped batch"), (4, 8, 1)),
        (Layout(order="reversed"), (1, 2, 6)),
    ],
    ids=repr,
)
def test_a_layout_gives_its_strides_and_its_offset(layout, strides):
    tensor = layout(seeded((2, 3), 4))
    assert (tensor.stride(), tensor.storage_offset()) == (strides, layout.offset)
    assert layout(torch.tensor(True)).item() is True


@given(st.data(), st.integers(1, 40))
def test_a_corruption_changes_a_copy_of_every_row(data, size):
    rows = torch.full((size,), 0x5A, dtype=torch.uint8).expand(2, -1)
    corrupted = data.draw(testing.corruptions(size))(rows)
    assert (corrupted != rows).any(-1).tolist() == [True, True]
    assert (rows == 0x5A).all()


def test_the_strategies_shrink_to_the_plain_case():
    strategies = testing.batch_shapes(), testing.broadcastable((2, 3)), testing.layouts()
    *plain, corruption = find(
        st.tuples(*strategies, testing.corruptions(9)), lambda _: True, settings=settings()
    )
    assert (*plain, repr(corruption)) == ((), (2, 3), Layout(), "<flip bit 0 of byte 0>")


def test_a_right_scheme_passes_and_a_seed_repeats_its_batches(device):
    class Watched(Reference):
        def decapsulate(self, sk, ct):
            seen.append(ct)
            return super().decapsulate(sk, ct)

    torchpqc.register(Dh())
    runs = []
    for seed in (1, 1, 2):
        runs.append(seen := [])
        check_kem("Test-DH", Watched(), device=device, max_examples=4, seed=seed)
    assert runs[0] == runs[1] != runs[2]


def caught(kem, reference=None, kind=Mismatch, **options):
    with pytest.raises(kind) as failure:
        check_kem(kem, reference or Reference(), **options)
    (note,) = failure.value.__notes__
    return failure.value, note.removeprefix("The smallest failing case: ")


def test_a_comparison_that_skips_part_of_the_ciphertext_is_found_and_shrunk(device):
    """The fault is planted in the example's Fujisaki-Okamoto transform. Round trips miss it."""
    source = (ROOT / "examples" / "own_kem.py").read_text()
    planted = "select_if_equal(ct[..., :U_BYTES], again[..., :U_BYTES],"
    exec(source.replace("select_if_equal(ct, again,", planted), example := {"__name__": "planted"})
    kem, reference = example["kem"], example["Reference"]()

    error, case = caught(kem, reference, device=device)
    assert "My-RLWE-1024: decapsulate, row 0: shared_secret differs from" in str(error)
    shrunk = re.fullmatch(r"batch \[\], plain keys \[\], <(.*)> in row 0 of ciphertext\.", case)
    assert int(re.search(r"bytes? (\d+)", shrunk[1])[1]) >= example["U_BYTES"]
    again = pickle.loads(pickle.dumps(error))
    assert (again.method, again.__notes__) == ("decapsulate", error.__notes__)
    secret = kem.decapsulate(*map(torchpqc.from_bytes, again.inputs))
    assert torchpqc.to_bytes(secret) != reference.decapsulate(*again.inputs)


def test_a_check_that_reads_too_little_is_found():
    lax = Check(lambda pk, ok: ops.equal(pk[..., 1:5], constant(pk, TAG[1:]), out=ok), "a bad tag")
    error, case = caught(torchpqc.register(Dh(checks={"public_key": [lax]})))
    assert "check_public_key, row 0: it gives True, and the reference False" in str(error)
    assert case == "batch [], plain keys [], <flip bit 0 of byte 0> in row 0 of public_key."


def test_a_check_that_refuses_honest_rows_is_found_though_the_reference_agrees():
    reference, zero = (
        Reference(),
        Check(lambda ct, ok: ops.equal(ct, constant(ct, bytes(32)), out=ok), "it is not 0"),
    )
    reference.check_ciphertext = lambda ct: not any(ct)
    error, _ = caught(torchpqc.register(Dh(checks={"ciphertext": [zero]})), reference)
    assert "check_ciphertext, row 0: an honest row fails the check" in str(error)


def test_a_fault_of_one_layout_is_found():
    class Careless(torchpqc.KEM):
        def keygen_from_seed(self, seed):
            return super().keygen_from_seed(seed.as_strided(seed.shape, seed.stride(), 0))

    error, case = caught(Careless(torchpqc.register(Dh()).name))
    assert error.method == "keygen_from_seed"
    assert case == "batch [], plain keys [], keygen seed in Layout(offset=1)."


def test_a_fault_that_the_reference_shares_fails_the_round_trip():
    class Alike(Reference):
        def decapsulate(self, sk, ct):
            return sk

    def decapsulate(sk):
        return lambda _, shared_secret: ops.concat(sk.expand_as(shared_secret), out=shared_secret)

    kem = torchpqc.register(Dh(decapsulate=decapsulate))
    error, case = caught(kem, Alike())
    assert "does not give the secret that was encapsulated" in str(error)
    assert case == "batch [], plain keys []."
    check_kem(kem, Alike(), max_examples=3, round_trip=False)


@pytest.mark.parametrize(
    ("result", "kind", "message"),
    [
        (lambda seed: (seed, seed), Mismatch, "public_key has 37 bytes, and that of the ref"),
        (lambda seed: seed, TypeError, "to return bytes for public_key and secret_key, got bytes"),
        (lambda seed: {}[0], KeyError, "0"),
    ],
)
def test_a_wrong_reference_is_reported_with_its_case(result, kind, message):
    reference = Reference()
    reference.keygen_from_seed = result
    error, case = caught(torchpqc.register(Dh()), reference, kind)
    assert message in str(error)
    assert case == "batch [], plain keys []."


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: check_kem(Dh(), Reference()), TypeError, "kem: expected a KEM or its name"),
        (lambda: check_kem("Saber", Reference), TypeError, "got the class Reference"),
        (lambda: check_kem("Saber", torchpqc.kem("Saber")), TypeError, "got a KEM"),
        (lambda: check_kem("Saber", Dh()), TypeError, "a Dh without keygen_from_seed, encaps"),
        (lambda: check_kem("Saber", Reference(), max_examples=0), ValueError, "max_examples: "),
        (lambda: check_kem("Saber", Reference(), seed=None), TypeError, "seed: expected an int"),
        (lambda: check_kem("Saber", Reference(), device="meta"), ValueError, "device: expected"),
        (lambda: Layout(step=0), ValueError, "step: expected 1 to .*, got 0"),
        (lambda: Layout(order="F"), ValueError, "order: expected one of kept, "),
        (lambda: testing.corruptions(0), ValueError, "size: expected 1 to"),
    ],
)
def test_wrong_arguments_are_refused_with_their_cause(call, kind, message):
    with pytest.raises(kind, match=message):
        call()
