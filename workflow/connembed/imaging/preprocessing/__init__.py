"""Realignment and registration of raw scans."""
