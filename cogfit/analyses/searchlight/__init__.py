"""Maps of model fit."""
