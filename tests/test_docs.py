import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / file).exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / file).read_text(), re.MULTILINE)
            assert anchor in [each.lower().replace(" ", "-") for each in headings]


def test_the_dbvae_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/dbvae.md").read_text(), re.S)[1], names)
    assert names["probabilities"].sum(axis=1) == pytest.approx([1] * 64, abs=1e-5)
