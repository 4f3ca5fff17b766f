AC_INIT([tosad], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_SRCDIR([lib/include/tosa/tosa.h])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static pic-only])
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

TOSAD_WARNINGS
TOSAD_KERNEL_LEVELS

# macOS keeps iconv apart from the C library.
AC_SEARCH_LIBS([iconv_open], [iconv])

AC_ARG_ENABLE([daemon],
    [AS_HELP_STRING([--disable-daemon], [build libtosa alone, which needs only the C library])])
AS_IF([test "$enable_daemon" != no], [
    PKG_CHECK_MODULES([DAEMON], [libmicrohttpd >= 0.9.75 jansson libuv >= 1.44 libnghttp2
                                 libprotobuf-c libsystemd nettle gnutls zlib inih libjpeg libpng])
    # The commands load libcurl only for --url, so that the daemon does not carry it.
    PKG_CHECK_MODULES([CURL], [libcurl])
    AC_PATH_PROG([PROTOC], [protoc])
    AS_IF([test -z "$PROTOC"], [AC_MSG_ERROR([protoc is missing; ./dev deps installs it])])
    AS_IF([test "$cross_compiling" = no], [AC_PATH_PROG([HELP2MAN], [help2man])])
])
AM_CONDITIONAL([DAEMON], [test "$enable_daemon" != no])
AM_CONDITIONAL([MAN_PAGES], [test -n "$HELP2MAN"])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([CMOCKA], [test "$have_cmocka" = yes])

AC_CONFIG_FILES([Makefile lib/tosa.pc])
AC_OUTPUT
