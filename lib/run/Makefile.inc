libtosa_core_la_SOURCES += lib/run/run.c lib/run/team.c lib/run/team.h
