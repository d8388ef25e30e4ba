"""The registry of model families. To add one, write a module in `families/` and add its `METHODS` here."""

from connembed.analysis.methods.families import cpm, ridge, source_model, svm
from connembed.analysis.methods.families.custom_estimator import CustomEstimatorConfig
from connembed.analysis.methods.method_config import MethodConfig

METHODS: dict[str, MethodConfig] = {**svm.METHODS, **ridge.METHODS, **source_model.METHODS, **cpm.METHODS}
FAMILIES = {config.family: type(config) for config in (*METHODS.values(), CustomEstimatorConfig())}

# The wildcard constraint of the rule `cross_validate`.
ONE_STAGE_FAMILY_PATTERN = "|".join(name for name, family in FAMILIES.items() if not family.has_two_stages)
