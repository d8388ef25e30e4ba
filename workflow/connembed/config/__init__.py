"""The typed config: its models, its loader and the generated settings page."""
