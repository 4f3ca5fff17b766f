libtosad_la_SOURCES += \
	daemon/service/error.h \
	daemon/service/log.h \
	daemon/service/service.h
