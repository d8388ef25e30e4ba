"""Write the tables in datasets/anatomy from $CONNEMBED_DATA/atlases, and say how well they serve."""

import os
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from sklearn.cluster import KMeans

from connembed.cohort.anatomy import (
    ANATOMY_DIRECTORY,
    OVERLAP_NAME_FORMAT,
    load_atlas_regions,
    parse_network_name,
)
from connembed.cohort.region_table import Region, write_region_table
from connembed.imaging.atlases.loading import read_atlas

ATLASES = Path(os.environ["CONNEMBED_DATA"], "atlases")
SCHAEFER = "Schaefer2018_200Parcels_7Networks_order"
NAMED_ATLASES = {
    "aal": ("aal.nii.gz", "aal.nii.txt"),
    "schaefer-200": (f"{SCHAEFER}_FSLMNI152_2mm.nii.gz", f"{SCHAEFER}.txt"),
}
SUBCORTEX = ("Hippocampus", "Amygdala", "Caudate", "Putamen", "Pallidum", "Thalamus")
PIECE = 1500  # cubic millimetres a landmark
HO_SUBCORTEX = {
    "thalamus": (10, 49),
    "caudate": (11, 50),
    "putamen": (12, 51),
    "pallidum": (13, 52),
    "hippocampus": (17, 53),
    "amygdala": (18, 54),
    "accumbens": (26, 58),
}
HO_CORTEX = """frontal pole; insula; superior frontal gyrus; middle frontal gyrus; pars triangularis;
pars opercularis; precentral gyrus; temporal pole; anterior superior temporal gyrus;
posterior superior temporal gyrus; anterior middle temporal gyrus; posterior middle temporal gyrus;
temporo-occipital middle temporal gyrus; anterior inferior temporal gyrus; posterior inferior temporal gyrus;
temporo-occipital inferior temporal gyrus; postcentral gyrus; superior parietal lobule;
anterior supramarginal gyrus; posterior supramarginal gyrus; angular gyrus; superior lateral occipital cortex;
inferior lateral occipital cortex; intracalcarine cortex; frontal medial cortex; supplementary motor cortex;
subcallosal cortex; paracingulate gyrus; anterior cingulate gyrus; posterior cingulate gyrus; precuneus;
    cuneus;
frontal orbital cortex; anterior parahippocampal gyrus; posterior parahippocampal gyrus; lingual gyrus;
anterior temporal fusiform cortex; posterior temporal fusiform cortex; temporal occipital fusiform cortex;
occipital fusiform gyrus; frontal operculum; central operculum; parietal operculum; planum polare;
Heschl's gyrus; planum temporale; supracalcarine cortex; occipital pole"""


def harvard_oxford_names():
    """ABIDE numbers a cortical region k as 100 k + 1 on the right and 100 k + 2 on the left."""
    pairs = dict(HO_SUBCORTEX)
    pairs |= {name.strip(): (100 * k + 2, 100 * k + 1) for k, name in enumerate(HO_CORTEX.split(";"), 1)}
    return {
        str(label): f"{side} {name}"
        for name, labels in pairs.items()
        for side, label in zip(("Left", "Right"), labels, strict=True)
    }


def reference():
    """Every second voxel of AAL: its place, its region, and the network of the nearest Schaefer voxel."""
    aal = read_atlas(ATLASES / "aal.nii.gz", ATLASES / "aal.nii.txt")
    schaefer = read_atlas(ATLASES / f"{SCHAEFER}_FSLMNI152_2mm.nii.gz", ATLASES / f"{SCHAEFER}.txt")
    members, points = aal.get_labeled_voxels()
    even = (points.round() % 2 == 0).all(axis=1)
    names, points = np.array(aal.names)[members[even]], points[even]
    parcels, cortex = schaefer.get_labeled_voxels()
    networks = np.array([parse_network_name(name) for name in schaefer.names], object)[
        parcels[KDTree(cortex).query(points)[1]]
    ]
    networks[[name.startswith(SUBCORTEX) for name in names]] = "Subcortical"
    networks[[name.startswith(("Cerebelum", "Vermis")) for name in names]] = "Cerebellum"
    return points, names, networks


def landmarks(points, names, networks):
    found = []
    for (name, network), voxels in sorted(Counter(zip(names, networks, strict=True)).items()):
        if count := round(8 * voxels / PIECE + 0.25):
            centres = (
                KMeans(count, n_init=1, random_state=0)
                .fit(points[(names == name) & (networks == network)])
                .cluster_centers_
            )
            found += [(name, network, tuple(centre.round().astype(int))) for centre in centres]
    return [Region(str(i), *landmark) for i, landmark in enumerate(found, 1)]


def by_overlap(image, points, names, networks):
    members, voxels = read_atlas(image).get_labeled_voxels()
    distances, nearest = KDTree(points).query(voxels)
    regions = []
    for position, label in enumerate(read_atlas(image).ids):
        inside = members == position
        overlap = nearest[inside & (distances <= max(2, distances[inside].min()))]
        name, network = (Counter(values[overlap]).most_common(1)[0][0] for values in (names, networks))
        regions.append(
            Region(
                str(label),
                OVERLAP_NAME_FORMAT.format(name=name, label=label),
                network,
                tuple(voxels[inside].mean(axis=0).round(1)),
            )
        )
    return regions


if __name__ == "__main__":
    voxels = reference()
    write_region_table(ANATOMY_DIRECTORY / "landmarks.tsv", landmarks(*voxels))
    for atlas, (image, labels) in NAMED_ATLASES.items():
        regions = load_atlas_regions(str(ATLASES / image), str(ATLASES / labels), True)
        write_region_table(ANATOMY_DIRECTORY / f"{atlas}.tsv", regions)
    for atlas, image in (("cc200", "CC200.nii.gz"), ("ho", "ho_mask_pad.nii.gz")):
        exact, estimated = (
            by_overlap(ATLASES / image, *voxels),
            load_atlas_regions(str(ATLASES / image), None, True),
        )
        for field in ("name", "network"):
            agreeing = np.mean(
                [getattr(a, field) == getattr(b, field) for a, b in zip(exact, estimated, strict=True)]
            )
            print(
                f"{atlas}: the landmarks give the same {field} as the overlap for {agreeing:.0%} of the "
                "regions"
            )
        published = harvard_oxford_names() if atlas == "ho" else {}
        named = [region._replace(name=published.get(region.id, region.name)) for region in exact]
        write_region_table(ANATOMY_DIRECTORY / f"{atlas}.tsv", named)
