"""Types that several packages share."""
