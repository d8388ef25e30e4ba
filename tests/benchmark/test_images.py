"""Folders and archives of images, and the descriptors of silhouettes."""

import io
import shutil
import tarfile
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from scipy.spatial.distance import cdist

from connembed.benchmark import images
from connembed.benchmark.contours import compute_shape_descriptors, trace_shape
from connembed.benchmark.features import read_feature_set
from helpers.errors import raises_issue
from helpers.feature_sets import draw_star, make_benchmark_config


def encode_image(source, kind="PNG"):
    file = io.BytesIO()
    (source if isinstance(source, Image.Image) else Image.fromarray(source.astype(np.uint8))).save(file, kind)
    return file.getvalue()


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def photos():
    rng = np.random.default_rng(0)
    names = ("cat/a.png", "cat/b.PNG", "dog/a.png", "unlabelled/x.png")
    return {name: rng.integers(256, size=(8, 8)) for name in names}


def test_an_archive_with_the_irregularities_of_mpeg7_gives_the_right_shapes(tmp_path):
    shapes = {
        f"original/{str.upper(name) if n % 7 == 0 else name}-{n:0{1 + n % 2}}.{'GIF' if n == 3 else 'gif'}": (
            kind,
            n,
        )
        for kind, name in enumerate(f"device{number}" for number in range(70))
        for n in range(1, 21)
    }
    masks = [draw_star(2 + kind % 9, kind, size=32) for kind in range(70)]

    def encode_shape(kind, n):
        if n == 12:  # a reversed palette
            image = Image.fromarray((~masks[kind]).astype(np.uint8)).convert("P")
            image.putpalette([255, 255, 255, 0, 0, 0])
            return encode_image(image, "GIF")
        return encode_image(255 * ~masks[kind] if n == 9 else (248, 250, 255)[n % 3] * masks[kind], "GIF")

    extra_members = dict.fromkeys(["original/confusions.gif", "original/shapedata.gif"], encode_shape(0, 1))
    extra_members |= dict.fromkeys(
        ["original/shapedata.eps", "__MACOSX/original/._device0-1.gif"], b"not an image"
    )
    path = write_zip(
        tmp_path / "shapes.zip", {name: encode_shape(*key) for name, key in shapes.items()} | extra_members
    )
    actual = read_feature_set(path, make_benchmark_config())
    assert np.bincount(actual.labels).tolist() == [20] * 70
    kinds = [shapes[name][0] for name in actual.ids]
    assert len(set(zip(kinds, actual.labels, strict=True))) == 70
    np.testing.assert_array_equal(actual.values, np.reshape(masks, (70, -1))[kinds])


@pytest.mark.parametrize("packing", [None, "zip", "gztar", "xztar"])
def test_class_directories(tmp_path, photos, packing):
    for name, image in (photos | {"overview.png": np.eye(3), ".git/x-1.png": np.eye(3)}).items():
        (tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "set" / name).write_bytes(encode_image(image))
    path = (
        shutil.make_archive(tmp_path / "packed", packing, tmp_path / "set") if packing else tmp_path / "set"
    )
    actual = read_feature_set(path, make_benchmark_config(size=8))
    assert (actual.classes.tolist(), actual.labels.tolist()) == (["cat", "dog"], [0, 0, 1, -1])
    assert actual.ids.tolist() == list(photos)
    np.testing.assert_allclose(actual.values * 255, np.reshape(list(photos.values()), (4, 64)), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("obj12__7.png", "obj12"),
        ("device3-04.gif", "device3"),
        ("cat7.png", "cat"),
        ("3_15.png", "3"),
        ("cat (2).jpg", "cat"),
    ],
)
def test_a_name_gives_the_class(name, label):
    assert images.infer_image_classes([name]) == {name: label}


def test_nothing_in_an_archive_is_written_or_followed(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "private.png").write_bytes(encode_image(np.eye(4)))
    content = encode_image(255 * draw_star(3))
    with tarfile.open(tmp_path / "in/set.tar", "w") as archive:
        for name in ("../cat/1.png", "../cat/2.png", "../dog/1.png"):
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        link = tarfile.TarInfo("../dog/2.png")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private.png")
        archive.addfile(link)
    assert len(read_feature_set(tmp_path / "in/set.tar", make_benchmark_config()).ids) == 3
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["in", "private.png", "set.tar"]


@pytest.mark.parametrize(("limit", "unit"), [("MAX_BYTES", "bytes unpacked"), ("MAX_PIXEL_COUNT", "pixels")])
def test_limits(tmp_path, monkeypatch, limit, unit):
    monkeypatch.setattr(images, limit, 50)
    with raises_issue("limit-exceeded", unit, 50):
        read_feature_set(
            write_zip(tmp_path / "set.zip", {"cat-1.png": encode_image(np.zeros((99, 99)))}),
            make_benchmark_config(),
        )


@pytest.mark.parametrize(
    ("members", "code", "offending_value"),
    [
        ({"cat-1.png": encode_image(255 * draw_star(3))[:80]}, "unreadable-image", "cat-1.png"),
        ({"cat-1.png": encode_image(np.eye(4), "EPS")}, "unreadable-image", "cat-1.png"),
        ({"cat.png": encode_image(255 * draw_star(3))}, "too-few-classes", "set.zip"),
        ({"cat-1.png": encode_image(np.zeros((4, 4)))}, "blank-image", "cat-1.png"),
    ],
    ids=["cut short", "PostScript", "no class", "blank"],
)
def test_an_invalid_image_is_reported(tmp_path, members, code, offending_value):
    with raises_issue(code, offending_value):
        read_feature_set(write_zip(tmp_path / "set.zip", members), make_benchmark_config(features="contours"))


def test_a_truncated_archive_is_reported(tmp_path, photos):
    path = write_zip(tmp_path / "set.zip", {name: encode_image(image) for name, image in photos.items()})
    path.write_bytes(path.read_bytes()[:-40])
    with raises_issue("unreadable-file", "set.zip"):
        read_feature_set(path, make_benchmark_config())


def test_contours_ignore_position_scale_rotation_and_mirroring():
    shapes = [draw_star(arms, seed=arms, size=150) for arms in range(2, 8)]
    changes = [
        lambda mask: np.pad(mask, [(70, 0), (5, 30)]),
        lambda mask: ndimage.zoom(mask.astype(float), 2.3, order=1) > 0.5,
        lambda mask: ndimage.rotate(mask.astype(float), 37, order=1) > 0.5,
        np.fliplr,
    ]
    actual = compute_shape_descriptors(
        [trace_shape(mask) for mask in shapes + [change(mask) for change in changes for mask in shapes]]
    )
    for changed in np.split(actual[6:], 4):
        distances = cdist(changed, actual[:6])
        assert np.diag(distances).max() < distances[~np.eye(6, dtype=bool)].min() / 2


def test_a_dot_and_a_line_have_finite_descriptors():
    line = np.pad(np.ones((1, 900), bool), 3)
    assert np.isfinite(compute_shape_descriptors([trace_shape(np.pad([[True]], 3)), trace_shape(line)])).all()


@pytest.mark.parametrize(
    "classes",
    [
        {"cat-1.png": "cat", "dog-1.png": "dog", "thumbs/a-1.png": None, "unlabelled/x.png": "unlabelled"},
        {
            "set/test/cat/1.png": "cat",
            "set/train/cat/1.png": "cat",
            "set/dog/1.png": "dog",
            "set/a-1.png": None,
        },
    ],
)
def test_layouts(classes):
    assert images.infer_image_classes(list(classes)) == {
        name: label for name, label in classes.items() if label
    }
