"""One module for each format. To add one, write a `reading.Reader` and list it in `reading.all_readers`."""
