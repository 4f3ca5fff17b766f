check_PROGRAMS += tests/import/flatbuffer/flatbuffer
TESTS += tests/import/flatbuffer/flatbuffer

tests_import_flatbuffer_flatbuffer_SOURCES = \
    tests/import/flatbuffer/binary.c \
    tests/import/flatbuffer/blocks.c \
    tests/import/flatbuffer/main.c \
    tests/import/flatbuffer/support.c tests/import/flatbuffer/support.h \
    tests/import/flatbuffer/text.c \
    tests/import/flatbuffer/upgrade.c
tests_import_flatbuffer_flatbuffer_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_import_flatbuffer_flatbuffer_LDADD = $(LIB_TEST_LIBS)
