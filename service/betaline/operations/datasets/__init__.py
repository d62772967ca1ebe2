"""Upload, extend, download and delete datasets."""
