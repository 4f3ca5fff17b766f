# Chooses which kernel levels to build. Each has its own compiler flags, and the CPU picks among
# them at run time.
AC_DEFUN([TOSAD_KERNEL_LEVELS], [
    AC_REQUIRE([AC_CANONICAL_HOST])
    AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
    AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])
    # Every Mac on Arm has the dot product.
    AS_CASE([$host_os], [darwin*], [], [NEON_CFLAGS=-march=armv8.2-a+dotprod])
    AC_SUBST([NEON_CFLAGS])
])
