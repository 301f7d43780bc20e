"""From files to `Ratings`: readers, known data sets, downloads, the cache and splits."""
