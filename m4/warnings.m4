# Sets WARNING_CFLAGS. Warnings are errors only with --enable-werror, so that a newer compiler
# never stops a user's build.
AC_DEFUN([TOSAD_WARNINGS], [
    AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
    WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wformat=2"
    # Fields that an initializer leaves out are zero, which is how options get their defaults.
    WARNING_CFLAGS="$WARNING_CFLAGS -Wno-missing-field-initializers"
    AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
    AC_SUBST([WARNING_CFLAGS])
])
