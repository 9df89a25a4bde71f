"""KEMs and their results in pickles and in a DataLoader's workers."""

import copy
import pickle

import pytest
import torch
from torch.utils.data import DataLoader, Dataset

import torchpqc

from ..support.schemes import SMALLEST, distinct, exchange, has_hazmat


class Exchanges(Dataset):
    """Two items for each KEM, so that two workers get one each."""

    def __init__(self, kems):
        self.kems = [kem for kem in kems for _ in range(2)]

    def __len__(self):
        return len(self.kems)

    def __getitem__(self, index):
        kem = self.kems[index]
        keys = kem.keygen()
        return keys, kem.encapsulate(keys.public_key, batch=40)


@pytest.mark.parametrize("kem", SMALLEST, indirect=True)
def test_a_kem_its_methods_and_its_results_pickle(kem):
    x = exchange(kem, 2)
    for same in (pickle.loads(pickle.dumps(kem)), copy.deepcopy(kem)):
        assert same == kem
    send = pickle.loads(pickle.dumps(kem.encapsulate_from_seed))
    result = pickle.loads(pickle.dumps(send(x.public_key, x.seed)))
    assert torch.equal(result.shared_secret, x.shared_secret)
    if has_hazmat(kem):
        hazmat = pickle.loads(pickle.dumps(kem.hazmat))
        inner = x.secret_key, x.ciphertext[:, : hazmat.ciphertext_bytes]
        assert torch.equal(hazmat.decrypt(*inner), kem.hazmat.decrypt(*inner))


@pytest.fixture
def used_thread_pool(kem):
    """A forked child inherits the pool without its threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    kem.keygen(256)
    yield
    torch.set_num_threads(threads)


@pytest.mark.usefixtures("used_thread_pool")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_draw_their_own_under_equal_torch_seeds(start):
    data = Exchanges(map(torchpqc.kem, SMALLEST))
    loader = DataLoader(
        data,
        num_workers=2,
        worker_init_fn=seed_alike,
        multiprocessing_context=start,
        timeout=120,
    )
    drawn = []
    for kem, (keys, sent) in zip(data.kems, loader, strict=True):
        received = kem.decapsulate(keys.secret_key, sent.ciphertext[:, :2])
        assert torch.equal(received, sent.shared_secret[:, :2])
        drawn += [keys.public_key[..., :16], sent.shared_secret[..., :16]]
    assert distinct(*drawn)


def seed_alike(_):
    torch.manual_seed(0)
