EXTRA_DIST += tests/blackbox
