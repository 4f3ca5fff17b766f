libtosad_la_SOURCES += \
    daemon/cli/bench.c \
    daemon/cli/classes.c daemon/cli/classes.h \
    daemon/cli/client.c daemon/cli/client.h \
    daemon/cli/commands.h \
    daemon/cli/compare.c \
    daemon/cli/desc.c daemon/cli/desc.h \
    daemon/cli/files.c daemon/cli/files.h \
    daemon/cli/inspect.c \
    daemon/cli/labels.c \
    daemon/cli/lines.c daemon/cli/lines.h \
    daemon/cli/local.c \
    daemon/cli/model.c daemon/cli/model.h \
    daemon/cli/parallel.c daemon/cli/parallel.h \
    daemon/cli/remote.c \
    daemon/cli/report.c daemon/cli/report.h \
    daemon/cli/run.c \
    daemon/cli/runner.c daemon/cli/runner.h \
    daemon/cli/samples.c daemon/cli/samples.h \
    daemon/cli/scales.c daemon/cli/scales.h \
    daemon/cli/steps.c \
    daemon/cli/support.c daemon/cli/support.h \
    daemon/cli/truth.c
