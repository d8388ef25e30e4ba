"""Parsers for the files that users provide: text, tables, matrices and atlas labels."""
