"""Channels and their services, the way into and out of a study, and pay."""
