libtosa_core_la_SOURCES += \
    lib/import/detect.c lib/import/detect.h \
    lib/import/import.c lib/import/import.h \
    lib/import/naming.c lib/import/naming.h \
    lib/import/operators.c lib/import/operators.h

include lib/import/flatbuffer/Makefile.inc
include lib/import/mlir/Makefile.inc
include lib/import/pte/Makefile.inc
include lib/import/tflite/Makefile.inc
include lib/import/vgf/Makefile.inc
