"""A study or a whole installation as one file: pack, unpack, backup and restore."""
