"""Fit and evaluate models."""
