"""The figures of analyses/theory.py: each function takes a random generator and gives a chart."""
