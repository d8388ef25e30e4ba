"""The jobs of an analysis, keyed by the wildcard `analysis`."""

from pathlib import Path

from connembed.analysis.methods.families.svm import SvmConfig, build_curve_configs
from connembed.analysis.methods.method_config import MethodConfig, MethodJob
from connembed.cohort.sample import SourceCohort
from connembed.planning.analysis_plan import AnalysisPlan
from connembed.planning.jobs.base import Arguments, JobPlanner, Wildcards
from connembed.planning.memory import INTERPRETER_MEGABYTES, estimate_method_memory, estimate_stacks_memory
from connembed.planning.sample_plan import SamplePlan
from connembed.storage.paths import MODEL_CARD, MODEL_WEIGHTS, SITE_SPLIT, AnalysisPaths, DatasetPaths

MIN_RESAMPLE_COUNT = 1000  # of the group tests


class AnalysisJobs(JobPlanner):
    """Where a rule has no wildcard `method`, its method is the primary one."""

    def get_sample(self, wildcards: Wildcards) -> SamplePlan:
        return self.study.samples[wildcards.analysis]

    def get_plan(self, wildcards: Wildcards) -> AnalysisPlan:
        return self.study.analyses[wildcards.analysis]

    def get_method_name(self, wildcards: Wildcards) -> str:
        return getattr(wildcards, "method", None) or self.get_plan(wildcards).primary_method

    def get_method_config(self, wildcards: Wildcards) -> MethodConfig:
        return self.get_plan(wildcards).method_configs[self.get_method_name(wildcards)]

    def get_method_job(self, wildcards: Wildcards, config: MethodConfig | None = None) -> MethodJob:
        plan = self.get_plan(wildcards)
        job = plan.get_method_job(config or self.get_method_config(wildcards))
        if job.source_model_directory and plan.sample.config.borrow:
            return job._replace(source_model_directory=self.identify_model(plan.sample.config.borrow))
        return job

    def identify_model(self, model: str) -> str:
        """Return the directory of `model`. One that this run does not fit is compared by its content."""
        if cohort := self.study.get_training_cohort(model):
            return self.study.paths.get_analysis_paths(cohort).model
        return self.checksums.identify_directory(model, [Path(model, MODEL_CARD), Path(model, MODEL_WEIGHTS)])

    def list_model_outputs(self, model: str | None) -> list[str]:
        """Return the declared output of the job that saves `model`, if this run fits it."""
        cohort = model and self.study.get_training_cohort(model)
        return [self.study.paths.get_analysis_paths(cohort).model_status] if cohort else []

    def list_atlas_tables(self, wildcards: Wildcards) -> list[str]:
        return self.get_sample(wildcards).dataset.list_atlas_tables()

    def list_method_inputs(self, wildcards: Wildcards) -> list[str]:
        return self._list_data_files(wildcards, self.get_method_config(wildcards))

    def estimate_method_memory(self, wildcards: Wildcards) -> int:
        return estimate_method_memory(self.get_sample(wildcards), self.get_method_config(wildcards))

    def _list_data_files(self, wildcards: Wildcards, config: MethodConfig) -> list[str]:
        sample = self.get_sample(wildcards)
        dataset = sample.dataset.paths
        files = [sample.paths.participants, dataset.regions, sample.paths.groups]
        files += [dataset.get_features_path(*block) for block in config.stored_blocks]
        if config.borrows:
            files += map(dataset.get_atlas_table_path, config.atlases)
            files += self.list_model_outputs(sample.config.borrow)
        return files

    def _list_stacks(self, wildcards: Wildcards, view: str) -> list[str]:
        dataset = self.get_sample(wildcards).dataset
        return [dataset.paths.get_features_path(atlas, view) for atlas in dataset.layouts]

    # include_people

    def list_sample_inputs(self, wildcards: Wildcards) -> list[str]:
        dataset, study = self.get_sample(wildcards).dataset, self.study
        sources = [name for name in study.list_source_cohorts(dataset.name) if name in study.config.cohorts]
        return [
            dataset.paths.scans,
            dataset.paths.scan_exclusions,
            dataset.paths.scan_notes,
            dataset.paths.regions,
            *map(dataset.paths.get_batch_signatures_path, dataset.batches),
            *map(dataset.paths.get_feature_table_path, dataset.tables),
            *(study.paths.get_analysis_paths(name).participants for name in sources),
        ]

    def build_sample_arguments(self, wildcards: Wildcards) -> Arguments:
        sample = self.get_sample(wildcards)
        cohort = sample.dataset.name
        return {
            "paths": sample.paths,
            "participants": sample.participants,
            "exclusions": sample.exclusions,
            "outcome": sample.outcome,
            "batches": list(sample.dataset.batches),
            "tables": self.checksums.attach_checksums(sample.dataset.tables),
            "source_cohorts": [
                SourceCohort(
                    self._identify_cohort(source),
                    self.study.share_table(source, cohort),
                    sample.config.shares_nobody,
                )
                for source in self.study.list_source_cohorts(cohort)
            ],
        }

    def _identify_cohort(self, source: str) -> str:
        if source in self.study.config.cohorts:
            return self.study.paths.get_analysis_paths(source).path
        tables = Path(source).glob(DatasetPaths("").get_feature_table_path("*"))
        return self.checksums.identify_directory(source, [AnalysisPaths(source).participants, *tables])

    def estimate_sample_memory(self, wildcards: Wildcards) -> int:
        sample = self.get_sample(wildcards)
        return INTERPRETER_MEGABYTES + len(sample.participants) // 10 + (3000 if sample.config.borrow else 0)

    # link_people and draw_splits

    def list_link_inputs(self, wildcards: Wildcards) -> list[str]:
        return self._list_stacks(wildcards, "log")[:1]

    def build_link_arguments(self, wildcards: Wildcards) -> Arguments:
        plan = self.get_plan(wildcards)
        return {"paths": plan.paths, "outcome": plan.outcome}

    def estimate_link_memory(self, wildcards: Wildcards) -> int:
        return min(estimate_stacks_memory(self.get_sample(wildcards), 3), 4000)

    def build_split_arguments(self, wildcards: Wildcards) -> Arguments:
        plan = self.get_plan(wildcards)
        return self.build_link_arguments(wildcards) | {
            "split": wildcards.split,
            "fold_count": 0 if wildcards.split == SITE_SPLIT else plan.sample.config.folds,
            "seed": plan.seed,
            "max_excluded": plan.sample.config.max_excluded,
        }

    # embed and svm

    def _get_embedding_config(self, wildcards: Wildcards) -> MethodConfig:
        return self.get_method_config(wildcards).get_embedding_configs()[wildcards.source, wildcards.view]

    def list_embedding_inputs(self, wildcards: Wildcards) -> list[str]:
        return self._list_data_files(wildcards, self._get_embedding_config(wildcards))

    def build_embedding_arguments(self, wildcards: Wildcards) -> Arguments:
        return {
            "job": self.get_method_job(wildcards, self._get_embedding_config(wildcards)),
            "split": wildcards.split,
        }

    def estimate_embedding_memory(self, wildcards: Wildcards) -> int:
        return estimate_method_memory(self.get_sample(wildcards), self._get_embedding_config(wildcards))

    def _get_svm_config(self, wildcards: Wildcards) -> MethodConfig:
        config = self.get_method_config(wildcards)
        assert isinstance(config, SvmConfig)
        return config.get_svm_config()

    def _get_embedding_paths(self, wildcards: Wildcards) -> dict[str, list[str]]:
        plan = self.get_plan(wildcards)
        return {
            split: plan.list_embedding_paths(wildcards.method, split)
            for split in self._list_splits(wildcards)
        }

    def list_svm_inputs(self, wildcards: Wildcards) -> list[str]:
        embeddings = [path for paths in self._get_embedding_paths(wildcards).values() for path in paths]
        return [*self._list_data_files(wildcards, self._get_svm_config(wildcards)), *embeddings]

    def build_svm_arguments(self, wildcards: Wildcards) -> Arguments:
        return {
            "job": self.get_method_job(wildcards, self._get_svm_config(wildcards)),
            "embedding_paths": self._get_embedding_paths(wildcards),
        }

    def estimate_svm_memory(self, wildcards: Wildcards) -> int:
        return estimate_method_memory(self.get_sample(wildcards), self._get_svm_config(wildcards)) // 2 + 300

    # cross_validate, permute, trace_curve and learning_curve

    def _list_splits(self, wildcards: Wildcards) -> list[str]:
        return self.get_plan(wildcards).list_jobs(wildcards.method)[wildcards.split]

    def list_split_files(self, wildcards: Wildcards) -> list[str]:
        return list(map(self.get_sample(wildcards).paths.get_split_path, self._list_splits(wildcards)))

    def build_scoring_arguments(self, wildcards: Wildcards) -> Arguments:
        return {"job": self.get_method_job(wildcards), "splits": self._list_splits(wildcards)}

    def build_method_arguments(self, wildcards: Wildcards) -> Arguments:
        return {"job": self.get_method_job(wildcards), "method": self.get_method_name(wildcards)}

    def build_permutation_arguments(self, wildcards: Wildcards) -> Arguments:
        count = self.get_sample(wildcards).config.permutations
        return self.build_method_arguments(wildcards) | {"permutation_count": count}

    def estimate_permutation_memory(self, wildcards: Wildcards) -> int:
        sample = self.get_sample(wildcards)
        return (
            self.estimate_method_memory(wildcards)
            + len(sample.participants) * sample.config.permutations // 5000
        )

    def list_curve_inputs(self, wildcards: Wildcards) -> list[str]:
        return self._list_data_files(wildcards, self.get_plan(wildcards).method_configs["paper"])

    def build_curve_arguments(self, wildcards: Wildcards) -> Arguments:
        plan = self.get_plan(wildcards)
        configs = build_curve_configs(plan.method_configs["paper"], wildcards.setting)
        return {"jobs": list(map(plan.get_method_job, configs)), "setting": wildcards.setting}

    def estimate_curve_memory(self, wildcards: Wildcards) -> int:
        return estimate_method_memory(
            self.get_sample(wildcards), self.get_plan(wildcards).method_configs["paper"]
        )

    # test_connections

    def list_group_test_inputs(self, wildcards: Wildcards) -> list[str]:
        return [*self._list_stacks(wildcards, "low"), *self.list_atlas_tables(wildcards)]

    def build_group_test_arguments(self, wildcards: Wildcards) -> Arguments:
        plan = self.get_plan(wildcards)
        return self.build_link_arguments(wildcards) | {
            "covariates": plan.covariates,
            "resample_count": max(plan.sample.config.permutations, MIN_RESAMPLE_COUNT),
            "seed": plan.seed,
        }

    def estimate_group_test_memory(self, wildcards: Wildcards) -> int:
        return estimate_stacks_memory(self.get_sample(wildcards), 9)
