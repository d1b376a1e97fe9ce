"""Change a study's data: import files, undo an import, and edit or withdraw what it brought."""
