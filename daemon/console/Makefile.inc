libtosad_la_SOURCES += daemon/console/console.c daemon/console/console.h

console_files = \
    daemon/console/index.html
EXTRA_DIST += $(console_files)

# One CONSOLE_FILE(path, extension, "bytes") for each.
BUILT_SOURCES += daemon/console/files.inc
CLEANFILES += daemon/console/files.inc
daemon/console/files.inc: $(console_files) daemon/console/Makefile.inc
	$(AM_V_GEN)$(MKDIR_P) $(@D) && for file in $(console_files); do \
	    path=$${file#daemon}; \
	    echo "CONSOLE_FILE(\"$${path%console/index.html}\", $${file##*.},"; \
	    od -An -v -tx1 $(srcdir)/$$file | sed 's/ /\\x/g; s/.*/"&"/'; \
	    echo ")"; \
	done > $@.tmp && mv $@.tmp $@
