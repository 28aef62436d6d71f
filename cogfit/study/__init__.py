"""The study file: its keys, and loading, checking and drafting one."""
