"""One representation on several tasks."""
