check_PROGRAMS += tests/format/format
TESTS += tests/format/format

tests_format_format_SOURCES = \
    tests/format/binary.c \
    tests/format/blocks.c \
    tests/format/main.c \
    tests/format/support.c tests/format/support.h \
    tests/format/text.c \
    tests/format/upgrade.c
tests_format_format_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_format_format_LDADD = $(LIB_TEST_LIBS)
