"""Procedural objects and a virtual scanner, for the demo, the samples and the tests."""

from geoscale.synthetic.objects import boulder, merged, mesh_around_origin
from geoscale.synthetic.pile import sample_clutter, sample_pile
from geoscale.synthetic.rooms import furnished_room
from geoscale.synthetic.scanner import look_at, scan, turntable

__all__ = [
    "boulder",
    "furnished_room",
    "look_at",
    "merged",
    "mesh_around_origin",
    "sample_clutter",
    "sample_pile",
    "scan",
    "turntable",
]
