libtosad_la_SOURCES += \
    daemon/cli/commands/accuracy.c \
    daemon/cli/commands/bench.c \
    daemon/cli/commands/card.c \
    daemon/cli/commands/commands.h \
    daemon/cli/commands/compare.c \
    daemon/cli/commands/desc.c daemon/cli/commands/desc.h \
    daemon/cli/commands/inspect.c \
    daemon/cli/commands/models.c \
    daemon/cli/commands/report.c daemon/cli/commands/report.h \
    daemon/cli/commands/run.c \
    daemon/cli/commands/steps.c daemon/cli/commands/steps.h \
    daemon/cli/files/classes.c \
    daemon/cli/files/files.c daemon/cli/files/files.h \
    daemon/cli/files/inputs.c \
    daemon/cli/files/label_forms.c \
    daemon/cli/files/labels.c daemon/cli/files/labels.h \
    daemon/cli/files/lines.c daemon/cli/files/lines.h \
    daemon/cli/files/literal.c daemon/cli/files/literal.h \
    daemon/cli/files/members.c daemon/cli/files/members.h \
    daemon/cli/files/preprocessor.c daemon/cli/files/preprocessor.h \
    daemon/cli/files/samples.c daemon/cli/files/samples.h \
    daemon/cli/files/truth.c daemon/cli/files/truth.h \
    daemon/cli/model.c daemon/cli/model.h \
    daemon/cli/runner/client.c daemon/cli/runner/client.h \
    daemon/cli/runner/local.c \
    daemon/cli/runner/parallel.c daemon/cli/runner/parallel.h \
    daemon/cli/runner/remote.c \
    daemon/cli/runner/runner.c daemon/cli/runner/runner.h \
    daemon/cli/runner/session.c \
    daemon/cli/scales.c daemon/cli/scales.h \
    daemon/cli/support.c daemon/cli/support.h
