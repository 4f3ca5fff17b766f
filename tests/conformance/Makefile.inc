EXTRA_DIST += \
    tests/conformance/conformance.py \
    tests/conformance/tosad_sut.py \
    tests/conformance/winograd.py

# Arm's suite, which is too long for `make check`; docs/conformance.md has the variables.
SUITE_INTERPRETER = python3
SUITE = conformance-suite

conformance: all
	$(SUITE_INTERPRETER) -B $(top_srcdir)/tests/conformance/conformance.py \
	    --tosad $(abs_top_builddir)/tosad$(EXEEXT) --suite $(SUITE) $(SUITE_OPTIONS) $(OPERATORS)
