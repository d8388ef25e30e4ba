"""The settings of a cohort that concern images."""

from typing import Literal

from connembed.config.fields import (
    AbsolutePath,
    Boolean,
    ByName,
    ConfigSection,
    Count,
    Fraction,
    Integer,
    NonEmptyList,
    PositiveReal,
    Real,
    Text,
    define_setting,
)

type ConfoundTerms = Literal["none", "basic", "derivatives", "power2", "full"]


class AtlasConfig(ConfigSection):
    """One entry of `atlases`. If it is empty, the atlas of the entry's name is fetched."""

    image: AbsolutePath | None = define_setting(
        "A 3-D label image or a 4-D image of probabilistic maps, on any grid, or a CIFTI `.dlabel.nii`."
    )
    labels: AbsolutePath | None = define_setting("Its table, with the columns index and name.")
    fetch: Text | None = define_setting(
        "In place of an image, one of aal, harvard-oxford, schaefer-100 ... schaefer-1000, the same with "
        "-fslr for CIFTI runs, difumo-64 ... difumo-1024, msdl."
    )
    space: Text | None = define_setting(
        "The atlas's template, with any cohort as in MNIPediatricAsym+4. By default it is read from the "
        "file's name, or taken to be MNI."
    )


class RunFilters(ConfigSection):
    """The BIDS entity values that select runs."""

    task: NonEmptyList[Text] | None = define_setting("Tasks to use; needed if the folder holds several.")
    session: NonEmptyList[Text] | None = define_setting("Sessions to use.")
    run: NonEmptyList[Text] | None = define_setting("Runs to use; a run without a number is run 1.")
    acquisition: NonEmptyList[Text] | None = define_setting("Values of `acq` to use.")
    direction: NonEmptyList[Text] | None = define_setting("Values of `dir` to use.")
    reconstruction: NonEmptyList[Text] | None = define_setting(
        "Values of `rec`, in order of preference; needed if a run has several."
    )
    echo: NonEmptyList[Text] | None = define_setting("Echoes to use; several are combined.")
    space: NonEmptyList[Text] | None = define_setting("Output spaces to choose from.")
    resolution: NonEmptyList[Text] | None = define_setting("Values of `res` to choose from.")
    density: NonEmptyList[Text] | None = define_setting("Values of `den` to choose from, for CIFTI runs.")


class RegistrationConfig(ConfigSection):
    """How raw scans are registered to the template."""

    use_t1: Boolean = define_setting("Go through the person's T1 image where that works.", True)
    nonlinear: Boolean = define_setting("Follow the affine step with a non-linear one.", True)


class DenoiseConfig(ConfigSection):
    """Confound regression, censoring and filtering. None defers to `preset`."""

    preset: Literal["simple", "scrubbing", "compcor", "ica_aroma", "none"] = define_setting(
        "As in nilearn's load_confounds_strategy; `none` regresses nothing out.", "simple"
    )
    motion: ConfoundTerms | None = define_setting(
        "Terms of the six motion parameters, in place of the preset's."
    )
    wm_csf: ConfoundTerms | None = define_setting(
        "Terms of the white-matter and CSF signals, in place of the preset's."
    )
    global_signal: ConfoundTerms = define_setting("Terms of the global signal.", "none")
    n_compcor: Count | None = define_setting(
        "Components for `compcor`. By default, all of them, which hold half the variance."
    )
    censor: Boolean | None = define_setting("Remove high-motion volumes. By default only `scrubbing` does.")
    fd_threshold: PositiveReal = define_setting(
        "Censor volumes whose framewise displacement is above this, in millimetres.", 0.5
    )
    std_dvars_threshold: PositiveReal = define_setting(
        "Censor volumes whose standardised DVARS is above this.", 1.5
    )
    scrub: Integer = define_setting("Also censor stretches of fewer volumes than this.", 5, ge=0)
    high_pass: PositiveReal | None = define_setting(
        "Lower edge of a Butterworth filter, in hertz. The presets already remove drift with cosines."
    )
    low_pass: PositiveReal | None = define_setting("Upper edge of the filter, in hertz.")


class QualityConfig(ConfigSection):
    """The thresholds that exclude a scan or a region."""

    max_misregistration: PositiveReal = define_setting(
        "Largest estimated error of a raw scan's registration, in millimetres.", 4.5
    )
    min_overlap: Fraction = define_setting(
        "Least Dice overlap of a raw scan's brain with the template's, inside the field of view.", 0.8
    )
    min_contrast: Fraction = define_setting(
        "Least correlation of a registered raw scan's detail with the template's tissue maps.", 0.07
    )
    min_in_view: Fraction = define_setting("Least share of the brain that a raw scan must show.", 0.35)
    min_coverage: Fraction = define_setting(
        "A region with less of its volume in usable voxels is missing.", 0.5
    )
    max_censored: Fraction = define_setting("Largest share of steady volumes that may be censored.", 0.5)
    min_seconds: Real = define_setting("Least length of a run after censoring.", 90, ge=0)
    min_dof: Count = define_setting("Fewest degrees of freedom after denoising.", 15)


class ImagingConfig(ConfigSection):
    """The image source of a cohort, and how its runs become region series."""

    bids: AbsolutePath | None = define_setting(
        "A BIDS folder of raw scans, which are realigned and registered here."
    )
    fmriprep: AbsolutePath | None = define_setting(
        "A folder of fMRIPrep output, the one that holds the sub-* folders."
    )
    xcpd: AbsolutePath | None = define_setting(
        "A folder of XCP-D output, whose denoised region series are read with their motion and censoring."
    )
    atlases: ByName[AtlasConfig] = define_setting(
        "Atlases by name. Beside `timeseries` they only give the regions' names and places. Beside `xcpd` "
        "their names choose among XCP-D's atlases; by default the one nearest 200 regions is used.",
        {},
    )
    filters: RunFilters = define_setting("Which runs to use. Each entry is a label or a list of them.", {})
    dummy_scans: Integer | None = define_setting(
        "Volumes to drop from the start of each run. By default the unsteady ones are detected.", ge=0
    )
    repetition_time: Real | None = define_setting(
        "The repetition time in seconds, for runs whose sidecars give none. It overrides the image's header.",
        ge=0.03,
        le=30,
    )
    slice_timing: Boolean = define_setting(
        "Correct raw runs for slice timing where the sidecar gives it.", True
    )
    registration: RegistrationConfig = define_setting("How raw scans reach the MNI template.", {})
    denoise: DenoiseConfig = define_setting("What is removed from the region series.", {})
    quality: QualityConfig = define_setting("When a scan is excluded, or a region of it is missing.", {})
