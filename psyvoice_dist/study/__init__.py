"""Reading what users bring: the manifest, ratings, annotations and audio."""
