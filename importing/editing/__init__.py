"""Second thoughts: undo an import, edit or withdraw what it brought, and rename or delete a study."""
