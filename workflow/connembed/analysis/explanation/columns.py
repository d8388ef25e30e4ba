"""The columns of the tables that explain a method. Planning imports this module, so it imports nothing."""

ENDPOINT_COLUMNS = ["first", "second", "first_name", "second_name", "first_network", "second_network"]
EXPLANATION_COLUMNS = {
    "connections": ["atlas", *ENDPOINT_COLUMNS, "towards", "pattern", "stability"],
    "regions": ["atlas", "region", "name", "network", "x", "y", "z", "strength", "stability"],
    "networks": ["atlas", "towards", "first_network", "second_network", "connections", "pattern"],
    "features": ["table", "name", "towards", "pattern", "stability"],
    "rules": ["atlas", "view", "rule", "share", "sentence"],
}
