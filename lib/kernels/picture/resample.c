#include "kernels/picture/resample.h"

#include "kernels/simd.h"

enum { BLOCK = 16 }; /* zips and packs stay within blocks of this many bytes */

INLINE vi8 load_row(const uint8_t *row, size_t size)
{
    return (vi8)(size == VECTOR_BYTES ? load(row) : load_some(row, size));
}

/* Two rows at a time are zipped, widened and multiplied by their pair of weights. The sums start
 * 128 too low, so that the signed packs clamp them; the packs also undo the zips' order. */
INLINE vi32 blend_vector(const uint8_t *in, size_t stride, size_t size, const struct row_taps *taps,
                         int precision)
{
    vi32 sums[4];
    unrolled_for (int i = 0; i < 4; i++)
        sums[i] = splat((1 << (precision - 1)) - (128 << precision));
    for (int k = 0; k < taps->count; k += 2) {
        const uint8_t *row = in + (size_t)k * stride;
        vi8 a = load_row(row, size), b = load_row(k + 1 < taps->count ? row + stride : row, size);
        vi16 weights = (vi16)load_splat(taps->weights + k);
        unrolled_for (int i = 0; i < 4; i++)
            sums[i] = dot_i16(sums[i], (vi16)zip_i8(zip_i8(a, b, i / 2), (vi8){0}, i % 2), weights);
    }
    vi8 packed = pack_i16(pack_i32(sums[0] >> precision, sums[1] >> precision),
                          pack_i32(sums[2] >> precision, sums[3] >> precision));
    return (vi32)((vu8)packed ^ 128);
}

/* A last step that would be short moves back, and does some of the work again. */
INLINE size_t within(size_t at, size_t step, size_t size)
{
    return at + step <= size ? at : size - step;
}

static void blend(uint8_t *out, const uint8_t *in, size_t stride, size_t width,
                  const struct row_taps *taps, int precision)
{
    const struct row_taps own = *taps; /* which no store can change */
    in += (size_t)own.first * stride;
    if (width < VECTOR_BYTES) {
        store_some(out, blend_vector(in, stride, width, &own, precision), width);
        return;
    }
    for (size_t next = 0; next < width; next += VECTOR_BYTES) {
        size_t at = within(next, VECTOR_BYTES, width);
        store(out + at, blend_vector(in + at, stride, VECTOR_BYTES, &own, precision));
    }
}

/* Sixteen rows of a vector each. Four perfect shuffles transpose each block of them. */
INLINE void transpose_tile(uint8_t *out, size_t out_stride, const uint8_t *in, size_t in_stride)
{
    vi8 v[BLOCK], zipped[BLOCK];
    unrolled_for (int i = 0; i < BLOCK; i++)
        v[i] = (vi8)load(in + i * in_stride);
    unrolled_for (int round = 0; round < 4; round++) {
        unrolled_for (int i = 0; i < BLOCK; i++)
            zipped[i] = zip_i8(v[i / 2], v[i / 2 + BLOCK / 2], i % 2);
        unrolled_for (int i = 0; i < BLOCK; i++)
            v[i] = zipped[i];
    }
    unrolled_for (int i = 0; i < BLOCK; i++)
        unrolled_for (int block = 0; block < VECTOR_BYTES / BLOCK; block++)
            store_piece(out + (block * BLOCK + i) * out_stride, (vi32)v[i], block, BLOCK);
}

static void transpose(uint8_t *out, size_t out_stride, const uint8_t *in, size_t in_stride,
                      size_t rows, size_t columns)
{
    if (rows < BLOCK || columns < VECTOR_BYTES) {
        for (size_t row = 0; row < rows; row++)
            for (size_t column = 0; column < columns; column++)
                out[column * out_stride + row] = in[row * in_stride + column];
        return;
    }
    for (size_t across = 0; across < columns; across += VECTOR_BYTES) {
        for (size_t down = 0; down < rows; down += BLOCK) {
            size_t row = within(down, BLOCK, rows), column = within(across, VECTOR_BYTES, columns);
            transpose_tile(out + column * out_stride + row, out_stride,
                           in + row * in_stride + column, in_stride);
        }
    }
}

const struct resample_kernels LEVELED(resample_kernels) = {blend, transpose};
