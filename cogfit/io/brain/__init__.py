"""Brain images and tables of activity to RDMs, and searchlight maps to NIfTI files."""
