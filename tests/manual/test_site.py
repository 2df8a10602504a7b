from docs.gallery import DOCS, SCRIPTS


def test_every_page_is_in_the_navigation():
    pages = [page.name for page in DOCS.glob("*.md")]
    pages += [f"tutorials/{script.stem}.md" for script in SCRIPTS]
    listed = (DOCS.parent / "mkdocs.yml").read_text("utf-8").split()
    assert [page for page in pages if page not in listed] == []
