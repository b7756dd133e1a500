"""Adding plants and recordings from files, archives and public data sets."""
