#!/bin/sh
# Under qemu, a CPU that lacks any one thing that the avx2 level is built for must not get it.
command -v qemu-x86_64 >/dev/null || exit 77
levels=$TOSAD_BUILD/tests/kernels/levels
# A sanitizer's shadow memory is too much for qemu.
if grep -q '__[at]san_init' "$levels"; then exit 77; fi
set -e
qemu-x86_64 -cpu Haswell "$levels" avx2 2>/dev/null
for feature in f16c fma avx2 bmi2 movbe abm xsave; do
    qemu-x86_64 -cpu "Haswell,-$feature" "$levels" portable 2>/dev/null
done
