"""One module for each model family: a subclass of `MethodConfig`, and its built-in `METHODS`."""
