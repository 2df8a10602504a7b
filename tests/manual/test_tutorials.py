"""The tutorials check their own results. Running one also makes its page."""

import os
from pathlib import Path

import pytest

from docs import gallery


@pytest.mark.parametrize("script", gallery.SCRIPTS, ids=lambda script: script.stem)
def test_a_tutorial_runs(script, tmp_path):
    """`GEOSCALE_PAGES` names a folder for the pages, so that the site need not run them again."""
    folder = Path(os.environ.get("GEOSCALE_PAGES", tmp_path)).resolve()
    if lacking := gallery.write_page(script, folder):
        pytest.skip(lacking)
    assert (folder / f"{script.stem}.md").read_text("utf-8").startswith("# ")
