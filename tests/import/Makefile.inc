include tests/import/flatbuffer/Makefile.inc
include tests/import/tflite/Makefile.inc
