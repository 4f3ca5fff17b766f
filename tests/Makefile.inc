# Each cmocka program is one folder's tests. Library tests use the defaults set here.
AM_TESTS_ENVIRONMENT = export TOSAD_SOURCE='$(abs_top_srcdir)' TOSAD_BUILD='$(abs_top_builddir)';
LIB_TEST_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/lib -I$(top_srcdir)/tests $(CMOCKA_CFLAGS)
LIB_TEST_LIBS = libtosa-core.la $(CMOCKA_LIBS)
DAEMON_TEST_CPPFLAGS = $(DAEMON_CPPFLAGS) -I$(top_srcdir)/tests $(CMOCKA_CFLAGS)
DAEMON_TEST_LIBS = libtosad.la $(CMOCKA_LIBS)

include tests/kernels/Makefile.inc
if CMOCKA
include tests/tensor/Makefile.inc
include tests/graph/Makefile.inc
include tests/import/Makefile.inc
include tests/card/Makefile.inc
include tests/compile/Makefile.inc
if DAEMON
include tests/service/Makefile.inc
endif
endif
include tests/blackbox/Makefile.inc
include tests/conformance/Makefile.inc
include tests/fuzz/Makefile.inc
include tests/bench/Makefile.inc
