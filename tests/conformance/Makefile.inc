EXTRA_DIST += \
    tests/conformance/requirements.txt \
    tests/conformance/sample.py \
    tests/conformance/suite.py \
    tests/conformance/tosad_sut.py \
    tests/conformance/winograd.py

# Arm's suite, which is too long for `make check`; docs/conformance.md has the variables.
SUITE_INTERPRETER = python3
SUITE = conformance-suite

conformance: all
	$(SUITE_INTERPRETER) -B $(top_srcdir)/tests/conformance/suite.py \
	    --tosad $(abs_top_builddir)/tosad$(EXEEXT) --suite $(SUITE) $(SUITE_OPTIONS) $(OPERATORS)
