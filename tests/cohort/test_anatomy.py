"""Each region keeps its id, and gets a name, a centre and a network."""

import nibabel as nib
import numpy as np
import pytest

from connembed.cohort.anatomy import ANATOMY_DIRECTORY, KNOWN_ATLASES, describe_regions, load_atlas_regions
from connembed.cohort.region_table import Region, read_region_table, write_region_table
from helpers.errors import assert_issue
from helpers.studies import InProcess, plan_study, simulate_signals, write_series
from helpers.user_files import write_atlas, write_rows

LABELS = [*range(1, 5), *range(7, 23)]
ATLAS_REGIONS = [
    Region("2", "Insula", "Salience", (1, 2, 3)),
    Region("7", "LH_Default_PFC_1"),
    Region("10", "10"),
]


def write_atlas_cohort(directory):
    table = write_rows(
        directory / "atlas.csv", [("index", "name"), *((label, f"R{label}") for label in LABELS)]
    )
    atlas = {"image": str(write_atlas(directory / "atlas.nii", LABELS)), "labels": str(table)}
    return {"timeseries": {"toy": str(directory / "{id}.txt")}, "atlases": {"toy": atlas}, "rows": "time"}


def write_cube_atlas(path, centres, first_label=1):
    """Write an atlas in MNI space with a cube of 6 mm at each centre."""
    corner, data = np.array([-90, -126, -72]), np.zeros((91, 109, 91), np.int16)
    for label, centre in enumerate(centres, first_label):
        x, y, z = np.rint((centre - corner) / 2).astype(int)
        data[x - 1 : x + 2, y - 1 : y + 2, z - 1 : z + 2] = label
    nib.save(nib.Nifti1Image(data, nib.affines.from_matvec(2 * np.eye(3), corner)), path)
    return str(path)


def test_columns_without_a_header_follow_the_sorted_labels(tmp_path):
    values = np.random.default_rng(0).normal(size=(60, 20))
    values[:, LABELS.index(13)] += 3 * values[:, LABELS.index(12)]
    np.savetxt(tmp_path / "s1.txt", values)
    cohort = write_atlas_cohort(tmp_path)
    stored = InProcess(tmp_path, cohort, "connectivity").stored
    atlas_regions = load_atlas_regions(**cohort["atlases"]["toy"], in_mni=False)
    regions = describe_regions(stored.regions["toy"].regions, atlas_regions)
    strongest = np.unravel_index(np.triu(stored.load_recording("toy", 0).low, 1).argmax(), (20, 20))
    assert [regions[index] for index in strongest] == [
        ("12", "R12", None, (36, 2, 2)),
        ("13", "R13", None, (40, 2, 2)),
    ]


def test_columns_that_do_not_match_the_labels_are_rejected(tmp_path):
    np.savetxt(tmp_path / "s1.txt", simulate_signals(0, regions=19))
    assert_issue(
        plan_study(tmp_path, write_atlas_cohort(tmp_path), "connectivity").issues, "atlas-mismatch", 19, 20
    )
    write_series(tmp_path / "s1.txt", simulate_signals(0, regions=20))
    assert_issue(
        plan_study(tmp_path, write_atlas_cohort(tmp_path), "connectivity").issues, "atlas-mismatch", "5, 6"
    )


def test_one_mismatched_file_does_not_stop_the_cohort(tmp_path):
    write_series(tmp_path / "s0.txt", simulate_signals(0, regions=21), [*LABELS, 99])
    np.savetxt(tmp_path / "s4.txt", simulate_signals(4, regions=19))
    for number in (1, 2, 3):
        write_series(tmp_path / f"s{number}.txt", simulate_signals(number, regions=20), LABELS)
    stored = InProcess(tmp_path, write_atlas_cohort(tmp_path), "connectivity").stored
    assert [participant.id for participant in stored.participants] == ["s0", "s1", "s2", "s3"]
    assert len(stored.regions["toy"].regions) == 20


@pytest.mark.parametrize(
    "header",
    [
        ["2", "7", "10"],
        ["002", "007", "010"],
        ["ROI_2", "ROI_7", "ROI_10"],
        ["Insula", "LH_Default_PFC_1", "10"],
    ],
)
def test_regions_match_by_id_number_or_name(header):
    assert describe_regions(header, ATLAS_REGIONS) == [
        (header[0], "Insula", "Salience", (1, 2, 3)),
        (header[1], "LH_Default_PFC_1", "Default", None),
        (header[2], "region 10", None, None),
    ]


def test_column_counters_do_not_match_label_ids():
    header = ["ROI_1", "ROI_2", "ROI_3"]
    assert [region.name for region in describe_regions(header, ATLAS_REGIONS)] == header
    assert describe_regions(["7Networks_RH_SalVentAttn_Med_1"], [])[0].network == "Ventral attention"


def test_unknown_atlas_in_mni_space_gets_marked_overlap_names(tmp_path):
    centres = [(-10, -18, 8), (10, -82, 6), (-6, -62, 40), (28, -66, -34), (-86, 86, 100)]
    image = write_cube_atlas(tmp_path / "atlas.nii", centres)
    assert load_atlas_regions(image, None, in_mni=True) == [
        ("1", "near Thalamus_L (1)", "Subcortical", centres[0]),
        ("2", "near Calcarine_R (2)", "Visual", centres[1]),
        ("3", "near Precuneus_L (3)", "Default", centres[2]),
        ("4", "near Cerebelum_Crus1_R (4)", "Cerebellum", centres[3]),
        ("5", "5", None, centres[4]),
    ]
    assert load_atlas_regions(image, None, in_mni=False)[0] == ("1", "1", None, centres[0])


@pytest.mark.parametrize(
    ("atlas", "region_count"), [("aal", 90), *((atlas, None) for atlas in KNOWN_ATLASES)]
)
def test_known_atlas_is_identified_under_any_label_ids(tmp_path, atlas, region_count):
    expected = read_region_table(ANATOMY_DIRECTORY / f"{atlas}.tsv")[:region_count][::-1]
    image = write_cube_atlas(tmp_path / "atlas.nii", [region.centre for region in expected], first_label=2001)
    regions = load_atlas_regions(image, None, in_mni=True)
    assert [region[1:3] for region in regions] == [region[1:3] for region in expected]
    assert regions[0].id == "2001"


def test_another_atlas_of_the_same_size_is_not_identified(tmp_path):
    centres = [region.centre for region in read_region_table(ANATOMY_DIRECTORY / "cc200.tsv")[:116]]
    regions = load_atlas_regions(write_cube_atlas(tmp_path / "atlas.nii", centres), None, in_mni=True)
    assert all(region.name.startswith("near ") or region.name == region.id for region in regions)


def test_listed_names_and_networks_take_precedence(tmp_path):
    image = write_cube_atlas(tmp_path / "atlas.nii", [(-10, -18, 8), (10, -82, 6)])
    for header, networks in (("network", [None, "V"]), ("colour", ["Subcortical", "Visual"])):
        table = write_rows(tmp_path / "a.csv", [("index", "name", header), (1, "Th", ""), (2, "V1", "V")])
        regions = load_atlas_regions(image, str(table), in_mni=True)
        assert [region[1:3] for region in regions] == list(zip(["Th", "V1"], networks, strict=True))


def test_numeric_names_round_trip_as_text(tmp_path):
    regions = [Region("9.46", "9.46", "1", (0.5, -2, 3)), Region("1e3", "1e3"), Region("007", "=1+1")]
    write_region_table(tmp_path / "regions.tsv", regions)
    assert read_region_table(tmp_path / "regions.tsv") == regions


@pytest.mark.parametrize(("atlas", "region_count"), [("cc200", 200), ("ho", 111), ("aal", 116)])
def test_shipped_regions_have_a_name_a_network_and_the_right_hemisphere(atlas, region_count):
    regions = read_region_table(ANATOMY_DIRECTORY / f"{atlas}.tsv")
    assert len({region.name for region in regions if region.network and region.centre}) == region_count
    left_x = [
        region.centre[0] for region in regions if region.name.startswith("Left") or "_L " in f"{region.name} "
    ]
    assert len(left_x) > 0.4 * region_count and max(left_x) < 5
