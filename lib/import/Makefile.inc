libtosa_core_la_SOURCES += lib/import/import.c lib/import/import.h

include lib/import/flatbuffer/Makefile.inc
include lib/import/tflite/Makefile.inc
