"""The files under `tables/`: the registry that defines each one, their builders, and the writer."""
