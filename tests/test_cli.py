"""python -m torchpqc."""

import subprocess
import sys
from unittest import mock

import pytest
import torch

import torchpqc
from torchpqc.__main__ import main


def test_info_says_what_was_built_and_what_will_run():
    command = [sys.executable, "-m", "torchpqc", "info"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    facts = {line[:14].strip(): line[14:] for line in lines}
    assert facts["torch"] == torch.__version__
    assert facts["schemes"].split(", ") == torchpqc.schemes()
    assert facts["cpu"].startswith("runs on")
    assert facts["cuda"].startswith("runs on" if torch.cuda.is_available() else "unavailable: ")


def test_the_demo_verifies_its_exchanges(capsys, device):
    main(["demo", "--scheme", "mlkem512", "--batch", "50", "--device", device])
    shown = capsys.readouterr().out
    assert shown.startswith("ML-KEM-512, batches of 50")
    assert shown.count("/s") == 5
    assert "agree on all 100 shared secrets" in shown


def test_the_demo_fails_when_secrets_differ():
    with (
        mock.patch.object(torchpqc.KEM, "decapsulate", side_effect=lambda sk, ct: ct[:, :32]),
        pytest.raises(SystemExit, match="6 of 6 exchanges disagree"),
    ):
        main(["demo", "--batch", "3"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--scheme", "ML-KEM-769"], "Did you mean ML-KEM-768"),
        (["--batch", "0"], "--batch: expected 1 or more"),
        (["--device", "cuda"], "--device: cannot use cuda: "),
        (["--device", ""], "--device: expected cpu, cuda or cuda:N"),
        (["--device", "cuda:01"], "--device: expected cpu, cuda or cuda:N"),
        (["--device", "tpu"], "--device: expected cpu, cuda or cuda:N"),
    ],
)
def test_wrong_arguments(capsys, monkeypatch, arguments, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit):
        main(["demo", *arguments])
    assert message in capsys.readouterr().err
