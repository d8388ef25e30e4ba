"""Tables formatted for the page and for a manuscript."""
