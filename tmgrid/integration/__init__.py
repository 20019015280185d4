"""Integrating weather cubes at targets, and the rule for sources that overlap."""
