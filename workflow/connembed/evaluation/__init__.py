"""Outcomes, splits, metrics, intervals and statistical tests."""

lazy from connembed.evaluation.group_tests.connections import compare_connections
lazy from connembed.evaluation.repeats.grouping import find_participant_groups
lazy from connembed.evaluation.splitter import BalancedGroupKFold

__all__ = ["BalancedGroupKFold", "compare_connections", "find_participant_groups"]
