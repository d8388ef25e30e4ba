"""The prediction methods: the model families, their registry, and the resolution of a recipe."""
