"""Views of one scan's connectivity."""

lazy from connembed.connectivity.matrices import high_order, low_order
lazy from connembed.connectivity.transformer import Connectivity

__all__ = ["Connectivity", "high_order", "low_order"]
