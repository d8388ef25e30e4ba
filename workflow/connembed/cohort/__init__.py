"""Who is in a study, and where their region series are."""
