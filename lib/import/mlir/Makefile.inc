libtosa_core_la_SOURCES += \
    lib/import/mlir/constants.c \
    lib/import/mlir/control.c \
    lib/import/mlir/location.c \
    lib/import/mlir/mlir.c lib/import/mlir/mlir.h \
    lib/import/mlir/operation.c \
    lib/import/mlir/region.c \
    lib/import/mlir/scanner.c lib/import/mlir/scanner.h \
    lib/import/mlir/statement.c lib/import/mlir/statement.h \
    lib/import/mlir/types.c
