"""RDMs from tables, arrays and other tools' files."""
