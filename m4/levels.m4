# Chooses which kernel levels to build. Each has its own compiler flags, and the CPU picks among
# them at run time.
AC_DEFUN([TOSAD_KERNEL_LEVELS], [
    AC_REQUIRE([AC_CANONICAL_HOST])
    AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
    AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])
    # Every Mac on Arm has the dot product.
    AS_CASE([$host_os], [darwin*], [], [NEON_CFLAGS=-march=armv8.2-a+dotprod])
    AC_SUBST([NEON_CFLAGS])
    # GCC would keep spare pointers in vector registers, where they wait behind a tile's products.
    saved_CFLAGS=$CFLAGS
    X86_CFLAGS=-mtune-ctrl=^inter_unit_moves_to_vec,^inter_unit_moves_from_vec
    CFLAGS="$CFLAGS $X86_CFLAGS"
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [], [X86_CFLAGS=])
    CFLAGS=$saved_CFLAGS
    AC_SUBST([X86_CFLAGS])
])
