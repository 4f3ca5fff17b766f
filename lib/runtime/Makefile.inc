libtosa_core_la_SOURCES += \
    lib/runtime/batch.c \
    lib/runtime/model.c \
    lib/runtime/run.c \
    lib/runtime/team.c lib/runtime/team.h
