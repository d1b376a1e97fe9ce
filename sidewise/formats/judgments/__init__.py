"""Read tables of judgments. `loading.load_judgments` is the way in."""
