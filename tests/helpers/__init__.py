"""Data generators and reference implementations that the tests share."""
