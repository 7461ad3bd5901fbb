"""Scoring a driver."""
