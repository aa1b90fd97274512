"""The Qt panel and the Segment Editor effect: wiring only."""
