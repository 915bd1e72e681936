"""For tests that are given a remedy, and follow it."""


def remedy(release, gate):
    result = release.result(gate)
    assert result.verdict != "pass", result.summary
    return result.remedy


def assert_passes(release):
    assert release.state == "awaiting_approval", [one.summary for one in release.results if one.blocks]
    assert [one.remedy for one in release.results if one.remedy] == []
