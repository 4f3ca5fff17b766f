libtosa_core_la_SOURCES += \
    lib/import/vgf/constants.c \
    lib/import/vgf/graph.c \
    lib/import/vgf/module.c lib/import/vgf/module.h \
    lib/import/vgf/vgf.c lib/import/vgf/vgf.h
