libtosad_la_SOURCES += daemon/console/console.c daemon/console/console.h

console_files = \
    daemon/console/index.html daemon/console/icon.svg daemon/console/style.css \
    daemon/console/api.js daemon/console/app.js daemon/console/boxes.js daemon/console/card.js \
    daemon/console/dom.js daemon/console/input.js daemon/console/labels.js \
    daemon/console/model.js daemon/console/output.js daemon/console/picture.js \
    daemon/console/profile.js daemon/console/snippet.js daemon/console/tensor.js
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
