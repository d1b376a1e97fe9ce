"""Read files into the records of `records`. The entry point is `reading.read_paths`."""
