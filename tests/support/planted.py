"""Builds a source of the project with a fault planted in it, to show that a check can fail."""

import contextlib
import shutil
import subprocess

import native_build
from native_build import CSRC

from . import host


def edited(folder, file, old, new):
    """A copy of csrc/ in which one passage is replaced."""
    copy = shutil.copytree(CSRC, folder / "csrc")
    text = (copy / file).read_text()
    assert text.count(old) == 1, f"{file} no longer has one place for this fault"
    (copy / file).write_text(text.replace(old, new))
    return copy


def compiled(copy, source, command):
    subprocess.run([*command, f"-I{copy}", copy / source, "-o", copy / "planted"], check=True)
    return copy / "planted"


@contextlib.contextmanager
def serving(tool, copy, source):
    """Runs every kernel in a host with one cuda.cu, or one portable cpu.cpp, from the copy."""
    if source.endswith(".cu"):
        command, suffix, backends = host.compiler(tool), f".{tool}.o", host.BOTH_ORDERS
    else:
        command, suffix, backends = native_build.cpu_command("kPortable"), ".kPortable.o", [0]
    original = native_build.Build().folder / (source.partition(".")[0] + suffix)
    parts = list(host.objects(tool))
    parts[parts.index(original)] = compiled(copy, source, command)
    link = [*native_build.CXX, *host.FLAGS[tool], *parts, "-o", copy / "host"]
    subprocess.run(link, check=True)
    faulty = host.Host(tool, copy / "host")
    with contextlib.closing(faulty), faulty.serving(*backends):
        yield
