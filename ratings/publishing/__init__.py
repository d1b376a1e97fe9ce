"""Frozen versions of a study's results, their public pages, and exports."""
