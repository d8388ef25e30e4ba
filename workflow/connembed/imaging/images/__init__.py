"""Image files and the arrays read from them: NIfTI, CIFTI, volumes and warps."""
