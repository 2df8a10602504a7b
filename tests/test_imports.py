"""import-linter keeps the order of the packages. This keeps that of the modules within them."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_cycle():
    """Imports inside functions count, and so do those for type checking."""
    graph = grimp.build_graph("geoscale", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "geoscale.surface.surface" in imports["geoscale.io.reading"]
    TopologicalSorter(imports).prepare()  # a CycleError names the modules
