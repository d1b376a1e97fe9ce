"""Edit or withdraw what an import brought, set a study up, and rename or delete it."""
