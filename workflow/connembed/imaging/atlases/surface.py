"""An atlas of CIFTI brainordinates."""

from dataclasses import dataclass

import numpy as np

from connembed.errors import ScanError
from connembed.imaging.atlases.base import BrainAtlas, ResampledAtlas, labels_to_weights
from connembed.imaging.images.cifti import DenseLabelFile, DenseSeriesFile


@dataclass
class SurfaceAtlas(BrainAtlas):
    """`labels` holds, for each brainordinate of `file`, 0 for the background or k for `ids[k - 1]`."""

    kind = "surface"
    labels: np.ndarray
    file: DenseLabelFile

    def get_labeled_voxels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return empty arrays, since a CIFTI file stores no vertex coordinates."""
        return np.zeros(0, int), np.zeros((0, 3))

    def resample_to(self, run: DenseSeriesFile) -> ResampledAtlas:
        """Match vertices by number and voxels by coordinates, so either file may omit the medial wall."""
        run_vertex_counts = run.count_vertices()
        for structure, vertex_count in self.file.count_vertices().items():
            if run_vertex_counts.get(structure, vertex_count) != vertex_count:
                raise ScanError(
                    f"{run.path.name} has {run_vertex_counts[structure]} vertices a surface, and the atlas "
                    f"{vertex_count}; choose runs of the atlas's density with `filters: {{density: ...}}`",
                    code="density-mismatch",
                )
        labels, run_index = np.zeros(run.brainordinate_count, int), run.index_brainordinates()
        for structure, (columns, keys) in self.file.index_brainordinates().items():
            if structure in run_index:
                _, in_atlas, in_run = np.intersect1d(keys, run_index[structure][1], return_indices=True)
                labels[run_index[structure][0][in_run]] = self.labels[columns[in_atlas]]
        weights = labels_to_weights(labels, len(self.ids))
        return ResampledAtlas(weights, weights.sum(axis=1) / np.bincount(self.labels)[1:])
