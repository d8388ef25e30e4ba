from connembed.config.settings_page import render_settings_page
from connembed.storage.locations import ROOT


def test_settings_page_matches_the_models():
    assert (ROOT / "docs/settings.md").read_text() == render_settings_page()
