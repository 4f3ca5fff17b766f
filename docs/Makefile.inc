EXTRA_DIST += README.md CHANGELOG.md docs

if DAEMON
# Whole folders are installed, so that no list of their files can fall behind.
examplesdir = $(pkgdatadir)/examples
manual_files = `find README.md CHANGELOG.md docs -type f \
    ! -path 'docs/examples/*' ! -path 'docs/man/*' ! -name Makefile.inc`

install-data-hook:
	cd $(srcdir) && for file in $(manual_files); do \
	    $(install_sh_DATA) $$file '$(DESTDIR)$(docdir)'/$$file || exit; \
	done
	$(MKDIR_P) '$(DESTDIR)$(examplesdir)'
	find $(srcdir)/docs/examples -maxdepth 1 -type f \
	    -exec $(INSTALL_DATA) -t '$(DESTDIR)$(examplesdir)' {} +

uninstall-hook:
	cd $(srcdir) && for file in $(manual_files); do rm -f '$(DESTDIR)$(docdir)'/$$file; done
	cd $(srcdir)/docs/examples && for file in *; do rm -f '$(DESTDIR)$(examplesdir)'/$$file; done
endif

# Each man page is a command's --help, between the sections of its .h2m file.
if MAN_PAGES
man1_MANS = man/tosad.1 man/tosad-bench.1 man/tosad-card.1 man/tosad-compare.1 \
    man/tosad-inspect.1 man/tosad-models.1 man/tosad-run.1 man/tosad-serve.1
CLEANFILES += $(man1_MANS)

man/%.1: docs/man/%.h2m tosad$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(HELP2MAN) --no-info --include=$< --output=$@ \
	    --source='$(PACKAGE_STRING)' --version-string=$(VERSION) './$(subst -, ,$*)'
endif
