"""From a prompt to the contours of one lesion."""
