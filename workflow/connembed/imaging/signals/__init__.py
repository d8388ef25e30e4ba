"""From voxels to denoised region series, and the quality control of a run."""
