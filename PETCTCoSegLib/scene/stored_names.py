"""How measuring marks its nodes. Imports nothing heavy: every scene that is opened is searched for them."""

from typing import Any

from .nodes import nodes_of

REFERENCE_OF, REFERENCE_RECORD = "PETCTCoSeg.ReferenceOf", "PETCTCoSeg.Reference"
TABLE_OF, TABLE_RECORD = "PETCTCoSeg.TableOf", "PETCTCoSeg.Table"


def needs_upkeep(scene: Any) -> bool:
    """Whether a scene holds tables or references, which must follow edits even if the module is never opened."""
    nodes = nodes_of(scene, "vtkMRMLStorableNode")
    return any(node.GetAttribute(TABLE_RECORD) or node.GetAttribute(REFERENCE_RECORD) for node in nodes)
