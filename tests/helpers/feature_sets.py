"""Simulated feature sets and benchmark configs."""

import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits

from connembed.benchmark.splits import draw_splits
from connembed.config.benchmark import BenchmarkConfig
from connembed.embedding.semisupervised.labels import assign_nearest_labels


def make_benchmark_config(**overrides):
    return BenchmarkConfig(**overrides)


def hide_labels(labels, budget=0.2, seed=1):
    return np.where(draw_splits(labels, budget, 1, seed)[0], labels, -1)


def compute_hidden_accuracy(embedding, visible_labels, labels):
    return (assign_nearest_labels(embedding, visible_labels) == labels)[visible_labels < 0].mean()


def simulate_blobs(per_class=20, classes=3, features=6, gap=2.0, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.arange(classes).repeat(per_class)
    return gap * rng.normal(size=(classes, features))[labels] + rng.normal(
        size=(len(labels), features)
    ), labels


def simulate_faces(person_count=15, rows_per_class=11, lighting=0.2, seed=0):
    """Smooth 32 x 32 patterns, one for each person, shifted a little and lit from a random side."""
    rng = np.random.default_rng(seed)

    def draw_smooth_field(width):
        smooth = ndimage.gaussian_filter(rng.normal(size=(32, 32)), width)
        return smooth / smooth.std()

    mean_face, slopes = 2 + 0.6 * draw_smooth_field(2.5), np.mgrid[-1:1:32j, -1:1:32j]
    images = [
        ndimage.shift(face + 0.2 * draw_smooth_field(1.5), 1.1 * rng.normal(size=2), order=1, mode="nearest")
        * np.exp(lighting * (np.tensordot(rng.normal(size=2), slopes, 1) + 0.7 * draw_smooth_field(5)))
        for face in [mean_face + 0.33 * draw_smooth_field(2) for _ in range(person_count)]
        for _ in range(rows_per_class)
    ]
    return np.reshape(images, (-1, 1024)), np.arange(person_count).repeat(rows_per_class)


def simulate_speech(rows_per_class=60, seed=0):
    """26 letters in 8 groups that sound alike; 617 noisy, correlated features also carry the speaker."""
    rng = np.random.default_rng(seed)
    labels = np.arange(26).repeat(rows_per_class)
    letters = 1.2 * rng.normal(size=(8, 25))[np.arange(26) % 8] + 0.75 * rng.normal(size=(26, 25))
    speakers = 0.9 * rng.normal(size=(30, 20))[np.arange(len(labels)) % 30]
    latent_factors = np.hstack([letters[labels], speakers, np.zeros((len(labels), 60))])
    latent_factors += 0.65 * rng.normal(size=latent_factors.shape)
    mixing = ndimage.gaussian_filter1d(rng.normal(size=(105, 617)), 2)
    return np.tanh(latent_factors @ mixing / 4 + 0.4 * rng.normal(size=(len(labels), 617))), labels


def simulate_handwriting(rows=11_000, seed=0):
    """scikit-learn's digits, drawn with replacement and redrawn at 16 x 16 with a random slant and noise."""
    rng = np.random.default_rng(seed)
    digits = load_digits()
    digit_indices = rng.integers(len(digits.target), size=rows)

    def distort_image(image):
        matrix = (np.eye(2) + 0.13 * rng.normal(size=(2, 2))) / 2
        shift = 3.5 - matrix @ [7.5, 7.5] + 0.4 * rng.normal(size=2)
        return ndimage.affine_transform(image, matrix, shift, (16, 16), order=1, mode="grid-constant").ravel()

    images = np.array([distort_image(image) for image in digits.images[digit_indices]])
    return images + rng.normal(size=images.shape), digits.target[digit_indices]


def simulate_documents(rows_per_class=80, seed=0):
    """Counts of 2,000 words in texts of very different length on three topics, one of them rare."""
    rng = np.random.default_rng(seed)
    labels = np.repeat([0, 1, 2], [2 * rows_per_class, rows_per_class, rows_per_class // 2])
    topics = np.exp(0.8 * rng.normal(size=(3, 2000))) / np.arange(20, 2020)
    lengths = np.exp(rng.normal(4, 0.7, size=(len(labels), 1)))
    return rng.poisson(lengths * (topics / topics.sum(axis=1, keepdims=True))[labels]), labels


def draw_star(arm_count, seed=0, size=80):
    """A lopsided silhouette with this many arms, as a boolean image."""
    rng = np.random.default_rng(seed)
    coordinates = np.tensordot([1, 1j], np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j], 1)
    angle = np.angle(coordinates) + rng.uniform(0, 6)
    return np.abs(coordinates) < 0.55 + rng.uniform(0.17, 0.22) * np.cos(arm_count * angle) + 0.06 * np.sin(
        2 * angle + 1
    )
