"""Storing each scan's series and matrices, and deciding who is included."""
