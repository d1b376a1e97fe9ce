from archives import unpacking  # noqa: F401 (it registers its job)
