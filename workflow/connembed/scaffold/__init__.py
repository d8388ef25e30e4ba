"""`connembed init`, which drafts a config from a data directory."""
