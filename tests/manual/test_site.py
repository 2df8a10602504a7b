from inspect import isclass, isfunction

import pytest

import geoscale as gs
from docs.gallery import DOCS, SCRIPTS

PACKAGES = gs, gs.normals, gs.plot, gs.reflectance, gs.scene, gs.synthetic


def test_every_page_is_in_the_navigation():
    pages = [page.name for page in DOCS.glob("*.md")]
    pages += [f"tutorials/{script.stem}.md" for script in SCRIPTS]
    listed = (DOCS.parent / "mkdocs.yml").read_text("utf-8").split()
    assert [page for page in pages if page not in listed] == []


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_every_public_name_is_in_the_reference_and_every_function_has_an_example(package):
    listed = (DOCS / "api.md").read_text("utf-8").split()
    public = {name: getattr(package, name) for name in package.__all__}
    documented = [name for name, each in public.items() if isfunction(each) or isclass(each)]
    assert [name for name in documented if f"{package.__name__}.{name}" not in listed] == []
    functions = {name: each for name, each in public.items() if isfunction(each)}
    assert [name for name, each in functions.items() if ">>> " not in each.__doc__] == []
