"""The kinds of image input, one module each, and their registry."""
