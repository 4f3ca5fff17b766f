libtosa_core_la_SOURCES += lib/runtime/run.c lib/runtime/team.c lib/runtime/team.h
