"""Undoing an import: `obstacles` says whether it can be, `plan` what would change, and `undo` does it."""
