"""Two scans of one patient: registration, matched lesions, and the response."""
