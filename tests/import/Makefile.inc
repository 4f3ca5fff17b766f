check_PROGRAMS += tests/import/import
TESTS += tests/import/import
EXTRA_DIST += tests/import/make_seeds.py

tests_import_import_SOURCES = \
    tests/import/detect.c \
    tests/import/flatbuffer/binary.c \
    tests/import/flatbuffer/blocks.c \
    tests/import/flatbuffer/text.c \
    tests/import/flatbuffer/upgrade.c \
    tests/import/main.c \
    tests/import/mlir.c \
    tests/import/pte.c \
    tests/import/support.c tests/import/support.h \
    tests/import/vgf.c
tests_import_import_CPPFLAGS = $(LIB_TEST_CPPFLAGS)
tests_import_import_LDADD = $(LIB_TEST_LIBS)
