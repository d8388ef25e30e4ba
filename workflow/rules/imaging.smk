# From images to denoised region series. The jobs of an invalid scan succeed, and record why it is excluded.

import re

from connembed.imaging.plan import ImagingPlan
from connembed.imaging.sources.registry import IMAGE_SOURCES

IMAGING = ImagingPlan(STUDY.datasets, INPUTS.attach_checksums)


wildcard_constraints:
    stem=r"sub-.+",


rule register_anatomy:
    output:
        DATASET.get_intermediate_path("anat/{stem}", "T1w"),
    log:
        OUT.get_log_path("register_anatomy", "{cohort}", "{stem}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=IMAGING.estimate_anatomy_memory,
    params:
        arguments=IMAGING.build_anatomy_arguments,
        code=compute_script_hash("register_anatomy"),
    script:
        "../scripts/register_anatomy.py"


rule realign_and_register:
    input:
        unpack(IMAGING.get_realignment_inputs),
    output:
        DATASET.get_intermediate_path("{stem}", "registered"),
    log:
        OUT.get_log_path("realign_and_register", "{cohort}", "{stem}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=IMAGING.estimate_realignment_memory,
    params:
        arguments=IMAGING.build_realignment_arguments,
        code=compute_script_hash("realign_and_register"),
    script:
        "../scripts/realign_and_register.py"


# Each image source has its own rule: extract_raw, extract_preprocessed and extract_xcpd.
for image_source in IMAGE_SOURCES.values():

    rule:
        name:
            image_source.rule_name
        input:
            **image_source.get_extraction_inputs(DATASET, "{stem}"),
        output:
            **image_source.get_extraction_outputs(DATASET, "{stem}"),
        log:
            OUT.get_log_path(image_source.rule_name, "{cohort}", "{stem}"),
        group:
            "scans"
        conda:
            CONDA
        threads: 1
        resources:
            mem_mb=IMAGING.estimate_extraction_memory,
        params:
            arguments=IMAGING.build_extraction_arguments,
            code=compute_script_hash("extract_signals"),
        script:
            "../scripts/extract_signals.py"


# One job writes the series of all atlases, so each cohort has a rule with its own outputs.
for cohort_name, atlas_names in STUDY.list_image_atlases().items():

    rule:
        name:
            f"denoise_{cohort_name}"
        input:
            unpack(IMAGING.get_denoising_inputs),
        output:
            series=[DATASET.get_run_series_path("{stem}", atlas) for atlas in atlas_names],
            sidecars=[DATASET.get_run_series_path("{stem}", atlas, "json") for atlas in atlas_names],
            record=DATASET.get_run_record_path("{stem}"),
            figure=DATASET.get_run_picture_path("{stem}"),
        log:
            OUT.get_log_path("denoise", "{cohort}", "{stem}"),
        wildcard_constraints:
            cohort=re.escape(cohort_name),
        group:
            "scans"
        conda:
            CONDA
        threads: 1
        resources:
            mem_mb=IMAGING.estimate_denoising_memory,
        params:
            arguments=IMAGING.build_denoising_arguments,
            code=compute_script_hash("denoise"),
        script:
            "../scripts/denoise.py"


rule describe_derivatives:
    output:
        description_path=DATASET.derivatives_description,
        bidsignore_path=DATASET.derivatives_ignored,
    log:
        OUT.get_log_path("describe_derivatives", "{cohort}"),
    conda:
        CONDA
    threads: 1
    resources:
        mem_mb=300,
    params:
        arguments=IMAGING.build_description_arguments,
        code=compute_script_hash("describe_derivatives"),
    script:
        "../scripts/describe_derivatives.py"
