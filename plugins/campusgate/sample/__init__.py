"""An invented university with planted truths, for the demo and the tests."""
