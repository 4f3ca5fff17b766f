libtosad_la_SOURCES += \
	daemon/util/list.h \
	daemon/util/log.c \
	daemon/util/log.h \
	daemon/util/machine.c \
	daemon/util/machine.h \
	daemon/util/size.h \
	daemon/util/text.c \
	daemon/util/text.h \
	daemon/util/tree.c \
	daemon/util/tree.h
