libtosad_la_CPPFLAGS += -DCONFIG_FILE='"$(sysconfdir)/tosad/tosad.conf"'
libtosad_la_SOURCES += \
    daemon/serve/config.c \
    daemon/serve/listen.c daemon/serve/listen.h \
    daemon/serve/options.c daemon/serve/options.h \
    daemon/serve/serve.c daemon/serve/serve.h \
    daemon/serve/setting.c daemon/serve/setting.h \
    daemon/serve/value.c daemon/serve/value.h
