# Non-recursive: each folder adds to these lists from its own Makefile.inc.
ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/lib/include
AM_CFLAGS = -std=c11 $(WARNING_CFLAGS)

bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST =
TESTS =

include lib/Makefile.inc
if DAEMON
include daemon/Makefile.inc
include proto/Makefile.inc
include systemd/Makefile.inc
endif
include docs/Makefile.inc
include tests/Makefile.inc

EXTRA_DIST += dev debian tests/pytest.ini tests/requirements.txt

# Some folders are distributed whole.
dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -rf {} +

# For .ci: the generated sources alone, and everything that compiles, without running it.
.PHONY: built-sources programs
built-sources: $(BUILT_SOURCES)
programs: $(LTLIBRARIES) $(PROGRAMS) $(check_PROGRAMS) $(EXTRA_PROGRAMS)
