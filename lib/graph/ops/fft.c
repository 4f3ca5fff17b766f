/* FFT2D and RFFT2D, as a radix-2 transform in doubles along each axis in turn. */
#include "graph/ops/kernel.h"

struct complex {
    double real, imag;
};

static bool rule_fft(struct check *check)
{
    const struct node *node = check->node;
    struct value result = *node->in[0];
    for (int axis = 1; axis < 3; axis++) {
        int64_t size = result.shape[axis];
        ERROR_IF(check, size != OPEN && (size & (size - 1)),
                 "the height and width of %s must be powers of two", SHAPE_OF(&result));
        limit_8k(check, size, LEVEL_8K);
    }
    if (node->n_in == 2 && !check_shape(check, &result, 3, node->in[1]->shape))
        return false;
    if (node->n_in == 1 && result.shape[2] != OPEN)
        result.shape[2] = result.shape[2] / 2 + 1;
    return check_result(check, 3, result.shape) &&
           check_shape(check, node->out[1], 3, result.shape);
}

static size_t count_roots(const struct node *node)
{
    return (size_t)max_int(node->in[0]->shape[1], node->in[0]->shape[2]) / 2;
}

/* One image, and the roots of unity over half a turn. */
static size_t fft_scratch_size(const struct node *node)
{
    return (shape_count(2, node->in[0]->shape + 1) + count_roots(node)) * sizeof(struct complex);
}

/* Each halving of the image is a pass over it, whose strides miss the cache. */
static uint64_t fft_terms(const struct node *node)
{
    return 4 * (uint64_t)(1 + __builtin_ctzll(shape_count(2, node->in[0]->shape + 1)));
}

/* The root at a quarter turn is exact, so that a term that should vanish does. */
static void fill_roots(const struct op_call *call, struct complex roots[], size_t count)
{
    bool inverse = call->node->attr.inverse;
    for (size_t i = 0; i < count && spend(call, 1); i++) {
        double angle = M_PI * (double)i / (double)count;
        roots[i] = (struct complex){2 * i == count ? 0 : cos(angle), sin(inverse ? angle : -angle)};
    }
}

static void reverse_bits(const struct op_call *call, struct complex line[], size_t step,
                         size_t length)
{
    for (size_t i = 1, j = 0; i < length && spend(call, 1); i++) {
        size_t bit = length / 2;
        for (; j & bit; bit /= 2)
            j ^= bit;
        j |= bit;
        if (i < j) {
            struct complex swapped = line[i * step];
            line[i * step] = line[j * step];
            line[j * step] = swapped;
        }
    }
}

static void transform(const struct op_call *call, struct complex line[], size_t step, size_t length,
                      const struct complex roots[], size_t n_roots)
{
    reverse_bits(call, line, step, length);
    for (size_t half = 1, root_step = n_roots; half < length; half *= 2, root_step /= 2)
        for (size_t start = 0; start < length && spend(call, 1); start += 2 * half)
            for (size_t i = 0; i < half && spend(call, 1); i++) {
                struct complex *a = &line[(start + i) * step], *b = a + half * step;
                struct complex root = roots[i * root_step];
                struct complex term = {b->real * root.real - b->imag * root.imag,
                                       b->real * root.imag + b->imag * root.real};
                *b = (struct complex){a->real - term.real, a->imag - term.imag};
                *a = (struct complex){a->real + term.real, a->imag + term.imag};
            }
}

/* Returns 0, or NaN if an element is not finite. Every result is a sum over all the elements, in
 * which TOSA requires a NaN wherever the direct sum has one, and bounds no other. */
static double load_image(const struct op_call *call, size_t first, size_t count,
                         struct complex image[])
{
    double taint = 0;
    for (size_t i = 0; i < count && spend(call, 1); i++) {
        image[i] = (struct complex){operand_float(call, 0, first + i),
                                    call->node->n_in == 2 ? operand_float(call, 1, first + i) : 0};
        taint += 0 * (image[i].real + image[i].imag);
    }
    return taint;
}

static bool run_fft(const struct op_call *call)
{
    const struct node *node = call->node;
    size_t height = (size_t)node->in[0]->shape[1], width = (size_t)node->in[0]->shape[2];
    size_t kept = (size_t)node->out[0]->shape[2], n_roots = count_roots(node);
    struct complex *image = call->scratch, *roots = image + height * width;
    float *real = call->out[0], *imag = call->out[1];
    fill_roots(call, roots, n_roots);
    for (size_t batch = 0; batch < (size_t)node->in[0]->shape[0] && spend(call, 1); batch++) {
        double taint = load_image(call, batch * height * width, height * width, image);
        for (size_t y = 0; y < height && spend(call, 1); y++)
            transform(call, image + y * width, 1, width, roots, n_roots);
        for (size_t x = 0; x < kept && spend(call, 1); x++)
            transform(call, image + x, width, height, roots, n_roots);
        for (size_t y = 0; y < height && spend(call, 1); y++)
            for (size_t x = 0; x < kept && spend(call, 1); x++) {
                *real++ = (float)(image[y * width + x].real + taint);
                *imag++ = (float)(image[y * width + x].imag + taint);
            }
    }
    return true;
}

op_family fft_ops = {
    ROW(FFT2D, "a3 a3", "aa", SIGNATURES({{F32}, 0}), rule_fft, run_fft,
        .scratch_size = fft_scratch_size, .needs = EXT_FFT, .terms_each = fft_terms, .whole = true),
    ROW(RFFT2D, "a3", "aa", SIGNATURES({{F32}, 0}), rule_fft, run_fft,
        .scratch_size = fft_scratch_size, .needs = EXT_FFT, .terms_each = fft_terms, .whole = true),
};
