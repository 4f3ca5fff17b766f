check_PROGRAMS += tests/graph/check
TESTS += tests/graph/check
tests_graph_check_SOURCES = \
    tests/graph/control.c \
    tests/graph/floats.c \
    tests/graph/harness.c tests/graph/harness.h \
    tests/graph/integers.c \
    tests/graph/main.c \
    tests/graph/page.c \
    tests/graph/pieces.c \
    tests/graph/scaled.c \
    tests/graph/sizes.c \
    tests/graph/tensors.c \
    tests/graph/verifier.c
tests_graph_check_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_graph_check_LDADD = libtrial.la $(LIB_TEST_LIBS)

# Rewrites the table that ends docs/operators.md.
operators-page: tests/graph/check
	{ sed '/^## All operators$$/q' $(top_srcdir)/docs/operators.md && \
	    tests/graph/check --operators; } > operators.tmp
	mv operators.tmp $(top_srcdir)/docs/operators.md

# Times 100,000 operators against 10,000: make tests/graph/scaling && tests/graph/scaling
EXTRA_PROGRAMS += tests/graph/scaling
tests_graph_scaling_LDADD = libtosa-core.la
