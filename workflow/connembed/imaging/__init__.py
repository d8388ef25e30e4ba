"""From BOLD images to denoised region series."""
