# libtosa-core holds all the code, so that tests can link what the shared library hides.
LIB_CPPFLAGS = -D_XOPEN_SOURCE=700 -I$(top_srcdir)/lib/include -I$(top_srcdir)/lib
# Contraction would make a float result depend on the compiler; kernels fuse explicitly.
LIB_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -ffp-contract=off -fno-math-errno

noinst_LTLIBRARIES += libtosa-core.la
libtosa_core_la_CPPFLAGS = $(LIB_CPPFLAGS)
libtosa_core_la_CFLAGS = $(LIB_CFLAGS)
libtosa_core_la_LIBADD = -lm
libtosa_core_la_SOURCES =

lib_LTLIBRARIES = libtosa.la
libtosa_la_SOURCES =
libtosa_la_LIBADD = libtosa-core.la
libtosa_la_LDFLAGS = -version-info 0:0:0 -no-undefined

tosaincludedir = $(includedir)/tosa
tosainclude_HEADERS = lib/include/tosa/tosa.h
pkgconfig_DATA = lib/tosa.pc

include lib/base/Makefile.inc
include lib/tensor/Makefile.inc
include lib/graph/Makefile.inc
include lib/import/Makefile.inc
include lib/kernels/Makefile.inc
include lib/kernels/attention/Makefile.inc
include lib/compile/Makefile.inc
include lib/runtime/Makefile.inc
include lib/card/Makefile.inc
include lib/python/Makefile.inc
