"""The docs' examples run, their tables and lists are current, and docstrings are complete."""

import functools
import inspect
import re

import pytest
import torch

import torchpqc
import torchpqc.testing
from native_build import ROOT

from .support.hybrid import registrations_undone

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page):
    names = {}
    with registrations_undone():
        for example in examples(page):
            if torch.cuda.is_available() or "torch.cuda.graph" not in example:
                exec(example, names)
    assert "torchpqc" in names


@every_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("api.md", [*torchpqc.__all__, "testing"]),
        ("research.md", [*torchpqc.composition.__all__, *torchpqc.testing.__all__]),
        ("ops.md", torchpqc.ops.__all__),
        ("schemes.md", torchpqc.schemes()),
    ],
)
def test_every_public_name_is_documented(page, names):
    words = set(re.findall(r"[\w-]+(?:\.\d)?", (ROOT / "docs" / page).read_text()))
    assert set(names) <= words


@pytest.mark.parametrize("kem", torchpqc.schemes(), indirect=True)
def test_the_table_of_sizes_matches_each_kem(kem):
    fields = ("public_key", "secret_key", "ciphertext", "keygen_seed", "encapsulation_seed")
    sizes = " | ".join(str(getattr(kem, f"{field}_bytes")) for field in fields)
    assert f"| `{kem.name}` | {kem.status} | {sizes} |" in (ROOT / "docs/schemes.md").read_text()


def test_the_headline_figures_are_those_of_the_full_tables():
    full = re.sub(r" \(\S+\)", "", (ROOT / "docs/performance.md").read_text())
    rows = re.findall(r"^\| \S+ \| [\d.]+ \w/s.*", PAGES[0].read_text(), re.MULTILINE)
    assert len(rows) == 7
    assert [row for row in rows if row not in full] == []
    (streamed,) = re.findall(r"encapsulates at (\S+ M/s)", PAGES[0].read_text())
    assert f"pinned, with out | 2,000,000 | {streamed} |" in full
    others = re.findall(r" at (\S+ [MG]B?/s)", PAGES[0].read_text())
    assert len(others) == 5
    assert [figure for figure in others if f"| {figure} |" not in full] == []


@every_page
def test_links_to_sections_lead_somewhere(page):
    for target, section in re.findall(r"\]\(([\w./]*)#([\w-]+)\)", page.read_text()):
        headings = re.findall(
            r"^#+ (.+)", (page.parent / (target or page)).read_text(), re.MULTILINE
        )
        assert section in [re.sub(r"[^\w -]", "", h).replace(" ", "-").lower() for h in headings]


MODULES = ("age", "composition", "hpke", "keyfiles", "ops", "reference", "testing")
# Users get instances of these from torchpqc, and never call the class.
NOT_CONSTRUCTED = ("AgeError", "Hazmat", "Identity", "InvalidInputError", "Mismatch", "PreparedKey")


def public_objects():
    """Yields each public function and class by name, with the classes' methods and properties."""
    found = {"Hazmat": torchpqc.base.Hazmat}
    for module in (torchpqc, *(getattr(torchpqc, name) for name in MODULES)):
        found |= {f"{module.__name__}.{name}": getattr(module, name) for name in module.__all__}
    for name, value in found.items():
        if inspect.isfunction(value):
            yield name, value
        elif inspect.isclass(value):
            yield name, value
            for member in vars(value):
                own = getattr(value, member)
                is_public = not member.startswith("_") or member in ("__call__", "__getitem__")
                if is_public and (inspect.isfunction(own) or inspect.ismethod(own)):
                    yield f"{name}.{member}", own


def names_under(heading, doc):
    """The names that a section of a docstring describes, in entries such as "a, b: Text"."""
    section = "".join(re.findall(rf"^{heading}:\n((?: .*\n?)+)", doc, re.MULTILINE))
    entries = re.findall(r"^    (\w+(?:, \w+)*): \S", section, re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


def docstring_faults(value, implied=()):
    """What a docstring omits, or describes though it is not there. It may omit the `implied`."""
    if not (doc := inspect.cleandoc(value.__doc__ or "")):
        return ["no docstring"]
    faults, described = [], names_under("Args", doc)
    if inspect.isclass(value):
        attributes = names_under("Attributes", doc)
        for name, member in vars(value).items():
            is_property = isinstance(member, property | functools.cached_property)
            if is_property and not (name.startswith("_") or member.__doc__ or name in attributes):
                faults.append(f"omits {name}")
        if value.__name__ in NOT_CONSTRUCTED:
            return faults
        implied = attributes
    signature = inspect.signature(value)
    parameters = set(signature.parameters) - {"self"}
    faults += [f"omits {name}" for name in sorted(parameters - described - set(implied))]
    faults += [f"has no {name}" for name in sorted(described - parameters)]
    has_result = not inspect.isclass(value) and signature.return_annotation is not None
    if has_result and not re.search(r"\AReturns \S|^Returns:\n +\S", doc, re.MULTILINE):
        faults.append("omits the result")
    return faults


def test_public_docstrings_give_every_parameter_and_the_result():
    faults = {}
    for name, value in public_objects():
        # Every op takes these two, which the docstring of torchpqc.ops describes once.
        is_op = value.__module__.startswith("torchpqc.ops.")
        faults[name] = docstring_faults(value, ("method", "out") if is_op else ())
    assert {"torchpqc.ops.ntt", "torchpqc.age.encrypt", "torchpqc.age.Identity.load"} <= {*faults}
    assert {name: found for name, found in faults.items() if found} == {}


def test_an_incomplete_docstring_would_show():
    def scale(a, b, factor) -> int:
        """Multiplies a and b by the factor.

        Args:
            a, c: Numbers.
                b: This line only continues the entry above.
        """

    assert docstring_faults(scale) == ["omits b", "omits factor", "has no c", "omits the result"]
