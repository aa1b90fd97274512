"""The random walk's probability, coloured where it is far from both 0 and 1."""

from typing import Any

import numpy as np

from ..image.grid import Volume
from . import display, volumes
from .i18n import tr as _
from .nodes import Node, add_helper, present, remove_helper

SURE_WITHIN = 0.1


def show_probability(node: Node, colors: Node, probability: Volume, image: Node) -> None:
    """Fill a volume node with a probability that lies in an image's frame."""
    volumes.set_volume(node, probability)
    node.SetAndObserveTransformNodeID(image.GetTransformNodeID())
    chance = np.linspace(0, 1, 256)
    doubt = 4 * chance * (1 - chance)
    unsure = np.abs(chance - 0.5) < 0.5 - SURE_WITHIN  # slice views know no partial transparency within a layer
    display.set_colors(colors, np.column_stack([np.ones(256), 1 - 0.8 * doubt, 0.1 + 0.5 * doubt, unsure]))
    display.set_window(node, 0, 1, colors.GetID())


class UncertaintyOverlay:
    """Borrows the foreground of slice views, and gives it back."""

    def __init__(self, scene: Any) -> None:
        self._scene = scene
        self._node: Node | None = None
        self._colors: Node | None = None
        self._borrowed: dict[Node, tuple[str | None, float]] = {}

    def show(self, probability: Volume, image: Node) -> None:
        self.hide()
        self._node = add_helper(
            self._scene, "vtkMRMLScalarVolumeNode", _("Lesion probability"), "vtkMRMLScalarVolumeDisplayNode"
        )
        self._colors = add_helper(self._scene, "vtkMRMLColorTableNode", _("Uncertainty"))
        show_probability(self._node, self._colors, probability, image)
        shown = [display.layers_of(view) for view in display.slice_nodes(self._scene) if view.IsMappedInLayout()]
        for layers in [layers for layers in shown if not layers.GetForegroundVolumeID()] or shown:
            self._borrowed[layers] = layers.GetForegroundVolumeID(), layers.GetForegroundOpacity()
            layers.SetForegroundVolumeID(self._node.GetID())
            layers.SetForegroundOpacity(layers.GetForegroundOpacity() or 0.5)  # linked views share one opacity

    def hide(self) -> None:
        for layers, (volume_id, opacity) in self._borrowed.items():
            if self._node and present(layers) and layers.GetForegroundVolumeID() == self._node.GetID():
                layers.SetForegroundVolumeID(volume_id)
                layers.SetForegroundOpacity(opacity)
        self._borrowed.clear()
        remove_helper(self._node)
        remove_helper(self._colors)
        self._node = self._colors = None
