"""Scans to try the module on."""

from typing import Any

from ..image.grid import Volume
from ..image.phantom import thorax
from . import volumes
from .nodes import Node


def add_phantom(scene: Any) -> tuple[Node, Node]:
    """The generated thorax, as its PET and its CT."""
    phantom = thorax()
    ct = add_volume(scene, "Phantom CT", Volume.of(phantom.ct))
    pet = add_volume(scene, "Phantom PET", Volume.of(phantom.pet))
    volumes.set_pet_units(pet, "SUVbw")
    return pet, ct


def add_volume(scene: Any, name: str, volume: Volume) -> Node:
    node = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", scene.GenerateUniqueName(name))
    volumes.set_volume(node, volume)
    node.CreateDefaultDisplayNodes()
    return node
