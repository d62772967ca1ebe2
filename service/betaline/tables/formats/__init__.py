"""One reader for each format: delimited text, workbooks, Arrow, Parquet and JSON."""
