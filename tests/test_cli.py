"""python -m torchpqc."""

import io
import re
import shutil
import subprocess
import sys
import tomllib
from unittest import mock

import pytest
import torch

import torchpqc
from native_build import ROOT
from torchpqc.__main__ import main
from torchpqc._runtime import devices


def test_info_says_what_was_built_and_what_will_run():
    command = [sys.executable, "-m", "torchpqc", "info"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    facts = {line[:14].strip(): line[14:] for line in lines}
    assert facts["torch"] == torch.__version__
    assert facts["schemes"].split(", ") == torchpqc.schemes()
    assert facts["cpu"].startswith("runs on")
    assert facts["cuda"].startswith("runs on" if torch.cuda.is_available() else "unavailable: ")


def test_an_unbuilt_checkout_says_that_it_hides_the_installed_copy(tmp_path):
    shutil.copytree(ROOT / "torchpqc", tmp_path / "torchpqc", ignore=shutil.ignore_patterns("*.so"))
    program = (
        "import sys; sys.meta_path[:] = [f for f in sys.meta_path if 'Editable' not in str(f)]"
    )
    command = [sys.executable, "-c", f"{program}; import torchpqc"]
    error = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert f"not built in {tmp_path / 'torchpqc'}" in error
    assert "hides any installed copy" in error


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
        (["--batch", str(10**15)], "--batch: expected at most the"),
        (["--batch", "0"], "--batch: expected 1 or more"),
        (["--device", "cuda"], "--device: cannot use cuda: "),
        (["--device", ""], "--device: expected cpu, cuda or cuda:N"),
        (["--device", "cuda:01"], "--device: expected cpu, cuda or cuda:N"),
        (["--device", "cuda:256"], "--device: expected cpu, cuda or cuda:N"),
        (["--device", "tpu"], "--device: expected cpu, cuda or cuda:N"),
        (["--device", "meta"], "--device: expected cpu or cuda"),
    ],
)
def test_wrong_arguments_are_refused_with_their_cause(capsys, monkeypatch, arguments, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SystemExit):
        main(["demo", *arguments])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "code"),
    [
        (torch.OutOfMemoryError("CUDA out of memory"), "not enough free memory. Try a smaller"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "not enough free memory"),
        (KeyboardInterrupt(), "^130$"),
        (BrokenPipeError(), "^141$"),
        (OSError(28, "No space left on device"), "No space left"),
    ],
)
def test_what_stops_a_command_ends_it_without_a_traceback(monkeypatch, error, code):
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    monkeypatch.setattr(torchpqc.KEM, "keygen", mock.Mock(side_effect=error))
    with pytest.raises(SystemExit, match=code):
        main(["demo", "--device", "cpu"])


def test_a_gpu_on_which_the_kernels_do_not_run_is_refused(capsys, monkeypatch):
    monkeypatch.setattr(devices, "why_no_gpu", lambda: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torchpqc.KEM, "keygen", mock.Mock(side_effect=RuntimeError("no kernel")))
    with pytest.raises(SystemExit):
        main(["tune", "--device", "cuda:1"])
    assert "--device: cannot use cuda:1: no kernel" in capsys.readouterr().err


def test_nobody_is_told_to_overwrite_a_folder(tmp_path):
    with pytest.raises(SystemExit, match="is not a regular file"):
        main(["keygen", str(tmp_path)])
    with pytest.raises(FileExistsError, match="File exists: "):
        torchpqc.age.Identity.generate().save(tmp_path)


def test_a_path_of_any_bytes_can_be_printed(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii"))
    main(["keygen", "--scheme", "ML-KEM-512", str(tmp_path / "cl\udce9")])
    assert b"cl\\udce9.pub" in printed.getvalue()


def test_the_installed_command_writes_an_identity_and_prints_its_recipient(tmp_path):
    (script,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"].items()
    assert script == ("torchpqc", f"{main.__module__}:main")
    command = [sys.executable, "-m", "torchpqc", "keygen", path := tmp_path / "key.txt"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == torchpqc.age.Identity.load(path).recipient + "\n"


def test_keygen_writes_ml_kem_files_that_belong_together_and_replaces_none_unasked(tmp_path):
    secret, public = tmp_path / "key.pem", tmp_path / "key.pub.pem"
    arguments = ["keygen", "--scheme", "ML-KEM-512", str(secret)]
    public.write_text("mine")
    with pytest.raises(SystemExit, match=r"key\.pub\.pem exists, and only --overwrite"):
        main(arguments)
    assert (public.read_text(), secret.exists()) == ("mine", False)
    main([*arguments, "--overwrite"])
    with pytest.raises(SystemExit, match=r"No such file.*typo"):
        main([*arguments[:-1], str(tmp_path / "typo/key"), f"--public={public}", "--overwrite"])
    keys = torchpqc.keyfiles.load_secret_keys(secret)
    assert (keys.kem.name, secret.stat().st_mode & 0o777) == ("ML-KEM-512", 0o600)
    assert torchpqc.keyfiles.load_public_keys(public).public_key.equal(keys.public_key)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing/key.txt"], "Cannot write the key: .*No such file"),
        (["-"], "Keys go only to files"),
        (["folder/"], "got the folder"),
        (["key.txt", "--public", "other"], "--public: an age identity"),
        ([""], "file: expected the name of a file, got an empty one"),
        (["key", "--scheme", "ML-KEM-768", "--public", ""], "--public: expected the name of a"),
        (["key", "--scheme", "Saber"], "invalid choice"),
        (["key", "--scheme", "ML-KEM-768", "--public", "./key"], "another file"),
        (["missing/key", "--scheme", "ML-KEM-768", "--public", "public"], "No such file"),
    ],
)
def test_a_keygen_that_fails_leaves_no_file(capsys, monkeypatch, tmp_path, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        main(["keygen", *arguments])
    assert re.search(message, f"{stop.value}{capsys.readouterr().err}")
    assert not list(tmp_path.iterdir())
