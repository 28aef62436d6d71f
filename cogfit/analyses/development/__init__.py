"""The course of learning over ages."""
