"""DICOM in and out. Importing anything here imports pydicom."""
