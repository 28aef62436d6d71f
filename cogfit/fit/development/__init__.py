"""Estimating τ, a0 and the modes from data with a time axis. The files, in the order that the data flow:

design, sampling              the data matched to features, and what is independent in them
parameters                    what is fitted, and in which coordinates
objective, free_modes         the deep model's loss, with and without features
selection                     the number of modes
geometries, comparison        the rivals, and the held-out tests against them
intervals, estimates          uncertainty, and when to withhold an estimate
"""
