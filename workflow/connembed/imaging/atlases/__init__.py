"""Reading atlases, and resampling them to a run's grid."""
