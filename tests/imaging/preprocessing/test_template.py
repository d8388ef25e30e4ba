"""The MNI template."""

import numpy as np
from nilearn import datasets

from connembed.imaging.preprocessing.template import load_template


def test_the_template_equals_nilearns():
    actual, reference = load_template(3).t1, datasets.load_mni152_template()
    reference = type(actual)(reference.get_fdata(), reference.affine).smooth_gaussian(1)
    assert np.corrcoef(actual.data.ravel(), reference.interpolate_at(actual.get_coordinates()))[0, 1] > 0.999
