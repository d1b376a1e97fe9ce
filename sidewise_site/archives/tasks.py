from sidewise_site.archives import unpacking  # noqa: F401 (it registers its job)
