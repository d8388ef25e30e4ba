"""A run's quality record, which is saved beside its series as `desc-quality_bold.json`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

MAX_STRETCH = 1.7


class RegistrationLimits(NamedTuple):
    """The `quality` settings that a registration must meet, with their defaults."""

    max_misregistration: float = 4.5
    min_overlap: float = 0.8
    min_contrast: float = 0.07
    min_in_view: float = 0.35


class RegistrationMetrics(NamedTuple):
    """The measures of a registration.

    `misregistration`: the error in millimetres, estimated by block matching.
    `overlap`: the Dice coefficient of the brain mask and the template's brain, inside the field of view.
    `contrast`: the multiple correlation of the high-passed image with the template's tissue maps.
    `fraction_in_view`: the fraction of the template's brain inside the field of view.
    `stretch`: the largest factor by which the affine part scales any direction, up or down.
    """

    misregistration: float
    overlap: float | None
    contrast: float
    fraction_in_view: float
    stretch: float

    def __str__(self) -> str:
        return f"about {self.misregistration:.1f} mm off, with a tissue contrast match of {self.contrast:.2f}"

    def find_violation(self, limits: RegistrationLimits) -> str | None:
        """Describe the first of `limits` that is violated, or return None."""
        if self.fraction_in_view < limits.min_in_view:
            return (
                f"only {self.fraction_in_view:.0%} of the brain is in view, too little to register reliably "
                f"(quality.min_in_view is {limits.min_in_view:g})"
            )
        if self.misregistration > limits.max_misregistration:
            return (
                f"it is about {self.misregistration:.1f} mm off, "
                f"over quality.max_misregistration ({limits.max_misregistration:g})"
            )
        if self.overlap is not None and self.overlap < limits.min_overlap:
            return (
                f"brain overlap (Dice) is {self.overlap:.2f}, "
                f"under quality.min_overlap ({limits.min_overlap:g})"
            )
        if self.contrast < limits.min_contrast:
            return (
                f"match of tissue contrast is {self.contrast:.2f}, "
                f"under quality.min_contrast ({limits.min_contrast:g})"
            )
        if self.stretch > MAX_STRETCH:
            return f"it stretches the head {self.stretch:.1f}-fold"
        return None


# The JSON key of each field of RunRecord, in the stored order. The keys are a documented format.
_STORED_KEYS = frozendict(
    stem="stem",
    source_file="source",
    figure_path="picture",
    exclusion_reason="excluded",
    notes="notes",
    repetition_time="tr",
    acquired_count="acquired",
    non_steady_count="unsteady",
    retained_count="volumes",
    censored_fraction="censored",
    mean_displacement="mean_fd",
    max_displacement="max_fd",
    echo_count="echoes",
    slice_timing_corrected="slice_timing",
    registration_route="route",
    misregistration="misregistration",
    overlap="overlap",
    contrast="contrast",
    fraction_in_view="in_view",
    stretch="stretch",
    scan_space="scan_space",
    atlas_spaces="atlas_spaces",
    coverage="coverage",
    missing_regions="missing_regions",
    denoise_settings="denoise",
    regressor_names="regressors",
    passband="band",
    degrees_of_freedom="dof",
)


@dataclass
class RunRecord:
    """A field is None if it does not apply to the run, or if processing stopped before it was measured."""

    stem: str | None = None
    source_file: str | None = None  # relative to the cohort's image directory
    figure_path: str | None = None
    exclusion_reason: str | None = None
    notes: list[str] = field(default_factory=list)

    repetition_time: float | None = None  # seconds
    acquired_count: int | None = None  # volumes in the file
    non_steady_count: int | None = None  # leading volumes of a raw run that were dropped
    retained_count: int | None = None  # volumes in the denoised series
    censored_fraction: float | None = None  # of the steady-state volumes
    mean_displacement: float | None = None  # framewise, in millimetres
    max_displacement: float | None = None

    echo_count: int | None = None  # echoes that were combined
    slice_timing_corrected: bool | None = None
    registration_route: str | None = None  # "T1" or "direct"
    misregistration: float | None = None
    overlap: float | None = None
    contrast: float | None = None
    fraction_in_view: float | None = None
    stretch: float | None = None

    scan_space: str | None = None
    atlas_spaces: dict[str, str] = field(default_factory=dict)
    coverage: dict[str, float] | None = None  # by atlas, the mean over its regions
    missing_regions: dict[str, list[Any]] = field(default_factory=dict)

    denoise_settings: dict[str, Any] | None = None  # with the preset's values filled in
    regressor_names: list[str] | None = None
    passband: tuple[float | None, float | None] = (None, None)  # the filter's cutoffs, in hertz
    degrees_of_freedom: int | None = None

    @property
    def registration_metrics(self) -> RegistrationMetrics | None:
        if self.misregistration is None:
            return None
        return RegistrationMetrics(*(getattr(self, name) for name in RegistrationMetrics._fields))

    @registration_metrics.setter
    def registration_metrics(self, metrics: RegistrationMetrics) -> None:
        self.misregistration, self.overlap, self.contrast, self.fraction_in_view, self.stretch = metrics

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, name) for name, key in _STORED_KEYS.items()}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> Self:
        return cls(**{name: content[key] for name, key in _STORED_KEYS.items()})
