"""MaterialX documents, with the standard library's node for glTF's material."""

from xml.etree import ElementTree

import numpy as np

from geoscale.reflectance.materials.gltf import GltfMaterial

#: The inputs of the `gltf_pbr` node, which are named as our attributes are.
_INPUTS = (
    "base_color",
    "metallic",
    "roughness",
    "specular",
    "specular_color",
    "clearcoat",
    "clearcoat_roughness",
)


def materialx_of(material: GltfMaterial) -> bytes:
    root = ElementTree.Element("materialx", version="1.38", colorspace="lin_rec709")
    shader = ElementTree.SubElement(root, "gltf_pbr", name="shader", type="surfaceshader")
    for name in _INPUTS:
        numbers = np.atleast_1d(getattr(material, name))
        kind = "color3" if len(numbers) == 3 else "float"
        value = ", ".join(f"{number:.6f}" for number in numbers)
        ElementTree.SubElement(shader, "input", name=name, type=kind, value=value)
    surface = ElementTree.SubElement(root, "surfacematerial", name="material", type="material")
    ElementTree.SubElement(
        surface, "input", name="surfaceshader", type="surfaceshader", nodename="shader"
    )
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"
