libtosa_core_la_SOURCES += \
    lib/runtime/batch.c \
    lib/runtime/grain.c lib/runtime/grain.h \
    lib/runtime/model.c \
    lib/runtime/run.c \
    lib/runtime/state.c lib/runtime/state.h \
    lib/runtime/team.c lib/runtime/team.h
