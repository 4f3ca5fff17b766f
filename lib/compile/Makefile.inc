libtosa_core_la_SOURCES += \
    lib/compile/arena.c lib/compile/arena.h \
    lib/compile/compile.c \
    lib/compile/compiler.c lib/compile/compiler.h \
    lib/compile/constants.c \
    lib/compile/place.c \
    lib/compile/plan.h \
    lib/compile/signature.c lib/compile/signature.h \
    lib/compile/passes/dead.c \
    lib/compile/passes/expand.c \
    lib/compile/passes/fold.c \
    lib/compile/passes/layout.c \
    lib/compile/passes/passes.h \
    lib/compile/passes/pick.c \
    lib/compile/passes/rewrite.c \
    lib/compile/passes/share.c \
    lib/compile/passes/variables.c \
    lib/compile/passes/widen.c \
    lib/compile/lower/attention/attention.h \
    lib/compile/lower/attention/find.c \
    lib/compile/lower/attention/skinny.c \
    lib/compile/lower/attention/tile.c \
    lib/compile/lower/control.c \
    lib/compile/lower/lower.c lib/compile/lower/lower.h \
    lib/compile/lower/reference.c \
    lib/compile/lower/view.c

include lib/compile/lower/layer/Makefile.inc
include lib/compile/lower/tensor/Makefile.inc
