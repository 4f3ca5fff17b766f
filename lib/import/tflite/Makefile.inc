libtosa_core_la_SOURCES += lib/import/tflite/tflite.c
