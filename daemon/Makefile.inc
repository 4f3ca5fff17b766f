# libtosad holds all but main(), so that tests can link it. It sees only libtosa's public headers.
DAEMON_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/daemon -I$(top_builddir) $(DAEMON_CFLAGS)

noinst_LTLIBRARIES += libtosad.la
libtosad_la_CPPFLAGS = $(DAEMON_CPPFLAGS)
libtosad_la_LIBADD = libtosa.la $(DAEMON_LIBS) -lm
libtosad_la_SOURCES =
nodist_libtosad_la_SOURCES =

bin_PROGRAMS += tosad
tosad_CPPFLAGS = $(DAEMON_CPPFLAGS)
tosad_SOURCES = daemon/main.c
tosad_LDADD = libtosad.la

include daemon/util/Makefile.inc
include daemon/service/Makefile.inc
include daemon/net/Makefile.inc
include daemon/picture/Makefile.inc
include daemon/oip/Makefile.inc
include daemon/http/Makefile.inc
include daemon/http/v2/Makefile.inc
include daemon/grpc/Makefile.inc
include daemon/console/Makefile.inc
include daemon/serve/Makefile.inc
include daemon/cli/Makefile.inc
