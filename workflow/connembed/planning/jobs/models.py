"""The jobs that save, explain and apply a model. `apply_model` is keyed by the wildcard `prediction`."""

from connembed.analysis.saved_models.status import get_required_revision
from connembed.connectivity.views import TABLE_VIEW
from connembed.planning.jobs.analysis import AnalysisJobs
from connembed.planning.jobs.base import Arguments, Wildcards
from connembed.planning.memory import estimate_stacks_memory
from connembed.planning.report_context import get_denoising_settings
from connembed.planning.sample_plan import SamplePlan
from connembed.storage.paths import OutputPaths


class ModelJobs(AnalysisJobs):
    def list_saving_inputs(self, wildcards: Wildcards) -> list[str]:
        """The split is an input because drawing it checks that the sample suffices."""
        plan = self.get_plan(wildcards)
        split = plan.paths.get_split_path(plan.splits[plan.primary_method][0])
        return [*self.list_method_inputs(wildcards), *self.list_atlas_tables(wildcards), split]

    def build_saving_arguments(self, wildcards: Wildcards) -> Arguments:
        dataset = self.get_sample(wildcards).dataset
        absolute_paths = OutputPaths(self.study.config.outdir).get_analysis_paths(wildcards.analysis)
        return {
            "name": self.get_method_name(wildcards),
            "job": self.get_method_job(wildcards),
            "simulated": dataset.simulated,
            "denoising": get_denoising_settings(dataset),
            "revision": get_required_revision(absolute_paths),
        }

    def list_explanation_inputs(self, wildcards: Wildcards) -> list[str]:
        paths = self.get_sample(wildcards).dataset.paths
        stacks = [
            paths.get_features_path(atlas, "low") for atlas in self.get_method_config(wildcards).atlases
        ]
        return [*self.list_method_inputs(wildcards), *stacks, *self.list_atlas_tables(wildcards)]

    def estimate_explanation_memory(self, wildcards: Wildcards) -> int:
        return self.estimate_method_memory(wildcards) + estimate_stacks_memory(self.get_sample(wildcards), 3)

    def _get_model_and_sample(self, wildcards: Wildcards) -> tuple[str, SamplePlan]:
        prediction = self.study.config.predict[wildcards.prediction]
        return prediction.model, self.study.samples[prediction.cohort]

    def list_prediction_inputs(self, wildcards: Wildcards) -> list[str]:
        model, sample = self._get_model_and_sample(wildcards)
        return [
            sample.paths.participants,
            *(sample.dataset.paths.get_features_path(table, TABLE_VIEW) for table in sample.dataset.tables),
            *sample.dataset.list_atlas_tables(),
            *self.list_model_outputs(model),
        ]

    def build_prediction_arguments(self, wildcards: Wildcards) -> Arguments:
        model, sample = self._get_model_and_sample(wildcards)
        return {
            "model_directory": self.identify_model(model),
            "paths": sample.paths,
            "denoising": get_denoising_settings(sample.dataset),
            "same_table_cohorts": self.study.list_cohorts_sharing_table(sample.dataset.name, model),
        }

    def estimate_prediction_memory(self, wildcards: Wildcards) -> int:
        return 3000 + estimate_stacks_memory(self._get_model_and_sample(wildcards)[1], 2)
