"""Carries evidence: bundles, and the text and pages that go with a manuscript."""
