EXTRA_DIST += tests/conformance/conformance.py tests/conformance/tosad_sut.py

# Arm's suite, which is too long for `make check`; docs/conformance.md has the variables.
CONFORMANCE_PYTHON = python3
SUITE = conformance-suite

conformance: tosad$(EXEEXT)
	$(CONFORMANCE_PYTHON) $(top_srcdir)/tests/conformance/conformance.py \
	    --tosad $(abs_top_builddir)/tosad$(EXEEXT) --suite $(SUITE) $(CONFORMANCE_FLAGS) $(OPERATORS)
