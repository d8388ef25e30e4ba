"""Sr-SSDR, its extension and its baselines: embeddings fitted with few labels."""
