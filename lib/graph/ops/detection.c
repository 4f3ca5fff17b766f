#include "graph/ops/detection.h"

#include "graph/ops/heap.h"
#include "graph/ops/kernel.h"

enum { BOXES, SCORES, ANCHORS, COUNTS, REALS };
enum { MAX_DETECTIONS = 1 << 16 };

static bool rule_detection(struct check *check)
{
    struct value *const *in = check->node->in, *const *out = check->node->out;
    const int64_t *boxes = in[BOXES]->shape, *scores = in[SCORES]->shape,
                  *anchors = in[ANCHORS]->shape;
    ERROR_IF(check,
             boxes[0] != 1 || scores[0] != 1 || dims_differ(boxes[1], anchors[0]) ||
                 dims_differ(scores[1], anchors[0]) || boxes[2] < 4 || anchors[1] != 4,
             "the boxes %s and the scores %s must be of one image, with a row for each of the "
             "anchors %s",
             SHAPE_OF(in[BOXES]), SHAPE_OF(in[SCORES]), SHAPE_OF(in[ANCHORS]));
    const int32_t *counts = in[COUNTS]->data;
    ERROR_IF(check,
             !counts || in[COUNTS]->shape[0] != DETECTION_COUNTS ||
                 in[REALS]->shape[0] != DETECTION_REALS,
             "it lacks its options");
    int64_t classes = counts[DETECTION_CLASSES], most = counts[DETECTION_MOST];
    ERROR_IF(check, classes < 1 || (scores[2] != classes && scores[2] != classes + 1),
             "it has %" PRId64 " classes, but scores for %" PRId64, classes, scores[2]);
    int64_t rows = most * counts[DETECTION_CLASSES_EACH];
    ERROR_IF(check,
             most < 1 || counts[DETECTION_MOST_OF_CLASS] < 1 || rows < 1 || rows > MAX_DETECTIONS,
             "it must give 1 to %d detections", MAX_DETECTIONS);
    int64_t shape[] = {1, rows, 4};
    return check_shape(check, out[0], 3, shape) && check_shape(check, out[1], 2, shape) &&
           check_shape(check, out[2], 2, shape) && check_shape(check, out[3], 1, shape);
}

struct box {
    float top, left, bottom, right;
};

struct detector {
    const struct op_call *call;
    const int32_t *counts;
    const float *reals;
    size_t anchors;
    struct box *boxes;
    struct candidate *heap, *kept;
    size_t n_kept;
};

static size_t most_kept(const struct node *node)
{
    const int32_t *counts = node->in[COUNTS]->data;
    size_t each = (size_t)min_int(counts[DETECTION_MOST], node->in[ANCHORS]->shape[0]);
    return each * (counts[DETECTION_BY_CLASS] ? (size_t)counts[DETECTION_CLASSES] : 1);
}

/* The heap holds anchors, or the classes of one. */
static size_t heap_size(const struct node *node)
{
    return (size_t)max_int(node->in[ANCHORS]->shape[0], node->in[SCORES]->shape[2]);
}

static size_t detection_scratch_size(const struct node *node)
{
    return (size_t)node->in[ANCHORS]->shape[0] * sizeof(struct box) +
           (heap_size(node) + most_kept(node)) * sizeof(struct candidate);
}

/* In the worst case each candidate meets each box that is kept. */
static uint64_t detection_terms(const struct node *node)
{
    size_t terms = size_multiply((size_t)node->in[ANCHORS]->shape[0], most_kept(node));
    return 1 + size_add(terms, value_count(node->in[SCORES])) / value_count(node->out[0]);
}

static struct box decode(const struct detector *d, size_t index)
{
    const float *box =
        (const float *)d->call->in[BOXES] + index * d->call->node->in[BOXES]->shape[2];
    const float *anchor = (const float *)d->call->in[ANCHORS] + index * 4, *scales = d->reals;
    float centre[2], half[2];
    for (int axis = 0; axis < 2; axis++) {
        centre[axis] = (float)((double)box[axis] / scales[axis] * anchor[2 + axis] + anchor[axis]);
        half[axis] =
            (float)(0.5 * exp((double)box[2 + axis] / scales[2 + axis]) * anchor[2 + axis]);
    }
    return (struct box){centre[0] - half[0], centre[1] - half[1], centre[0] + half[0],
                        centre[1] + half[1]};
}

static float area(struct box box)
{
    return fmaxf(box.bottom - box.top, 0) * fmaxf(box.right - box.left, 0);
}

/* The intersection over the union. */
static float overlap(struct box a, struct box b)
{
    float shared = area((struct box){fmaxf(a.top, b.top), fmaxf(a.left, b.left),
                                     fminf(a.bottom, b.bottom), fminf(a.right, b.right)});
    return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

static const float *scores_of(const struct detector *d, size_t anchor)
{
    size_t width = (size_t)d->call->node->in[SCORES]->shape[2];
    return (const float *)d->call->in[SCORES] + (anchor + 1) * width - d->counts[DETECTION_CLASSES];
}

/* Keeps up to `most` anchors, by their best score among the classes from `first` up to `end`, that
 * do not overlap a better one. */
static void suppress(struct detector *d, int32_t first, int32_t end, size_t most)
{
    size_t count = 0, start = d->n_kept;
    for (size_t anchor = 0; anchor < d->anchors && spend(d->call, (size_t)(end - first));
         anchor++) {
        const float *scores = scores_of(d, anchor);
        float best = scores[first];
        for (int32_t class = first + 1; class < end; class ++)
            best = scores[class] > best ? scores[class] : best;
        if (best >= d->reals[DETECTION_LEAST_SCORE])
            d->heap[count++] = (struct candidate){best, first, (int32_t)anchor};
    }
    make_heap(d->heap, count);
    while (count && d->n_kept - start < most && spend(d->call, 1 + d->n_kept - start)) {
        struct candidate next = take_best(d->heap, &count);
        size_t rival = start;
        while (rival < d->n_kept &&
               !(overlap(d->boxes[d->kept[rival].index], d->boxes[next.index]) >
                 d->reals[DETECTION_MOST_OVERLAP]))
            rival++;
        if (rival == d->n_kept)
            d->kept[d->n_kept++] = next;
    }
}

static void write_row(const struct detector *d, size_t row, struct candidate found)
{
    ((struct box *)d->call->out[0])[row] = d->boxes[found.index];
    ((float *)d->call->out[1])[row] = (float)found.class;
    ((float *)d->call->out[2])[row] = (float)found.score;
}

static size_t detect_by_class(struct detector *d)
{
    size_t most = (size_t)d->counts[DETECTION_MOST], rows = 0;
    for (int32_t class = 0; class < d->counts[DETECTION_CLASSES]; class ++)
        suppress(d, class, class + 1,
                 (size_t)min_int(d->counts[DETECTION_MOST_OF_CLASS], (int64_t)most));
    make_heap(d->kept, d->n_kept);
    while (d->n_kept && rows < most)
        write_row(d, rows++, take_best(d->kept, &d->n_kept));
    return rows;
}

/* Each box that is kept has rows for its best classes. */
static size_t detect_at_once(struct detector *d)
{
    size_t classes = (size_t)d->counts[DETECTION_CLASSES],
           each = (size_t)d->counts[DETECTION_CLASSES_EACH];
    suppress(d, 0, (int32_t)classes, (size_t)d->counts[DETECTION_MOST]);
    for (size_t i = 0; i < d->n_kept && spend(d->call, classes); i++) {
        int32_t anchor = d->kept[i].index;
        for (size_t class = 0; class < classes; class ++)
            d->heap[class] =
                (struct candidate){scores_of(d, anchor)[class], (int32_t) class, anchor};
        make_heap(d->heap, classes);
        for (size_t rank = 0, left = classes; rank < each && left; rank++)
            write_row(d, i * each + rank, take_best(d->heap, &left));
    }
    return d->n_kept;
}

static bool run_detection(const struct op_call *call)
{
    const struct node *node = call->node;
    struct detector d = {call, call->in[COUNTS], call->in[REALS],
                         (size_t)node->in[ANCHORS]->shape[0], call->scratch};
    d.heap = (struct candidate *)(d.boxes + d.anchors);
    d.kept = d.heap + heap_size(node);
    for (size_t i = 0; i < node->n_out; i++)
        memset(call->out[i], 0, value_size(node->out[i]));
    for (size_t i = 0; i < d.anchors && spend(call, 8); i++)
        d.boxes[i] = decode(&d, i);
    *(float *)call->out[3] =
        (float)(d.counts[DETECTION_BY_CLASS] ? detect_by_class(&d) : detect_at_once(&d));
    return true;
}

/* NON_MAX_SUPPRESSION */

static bool rule_suppression(struct check *check)
{
    struct value *const *in = check->node->in, *const *out = check->node->out;
    const int64_t *most;
    ERROR_IF(check,
             dims_differ(in[BOXES]->shape[0], in[SCORES]->shape[0]) ||
                 dims_differ(in[BOXES]->shape[1], 4),
             "the boxes %s must have four numbers for each of the scores %s", SHAPE_OF(in[BOXES]),
             SHAPE_OF(in[SCORES]));
    ERROR_IF(check, in[2]->shape[0] != SUPPRESSION_REALS, "it lacks its thresholds");
    if (!check_entries(check, 3, 1, &most))
        return false;
    ERROR_IF(check, most && (*most < 1 || *most > MAX_DETECTIONS), "it must give 1 to %d boxes",
             MAX_DETECTIONS);
    int64_t length = most ? *most : OPEN;
    return check_shape(check, out[0], 1, &length) && check_shape(check, out[1], 1, &length) &&
           check_shape(check, out[2], 0, &length);
}

static size_t suppression_scratch_size(const struct node *node)
{
    return value_count(node->in[SCORES]) * (sizeof(struct candidate) + sizeof(int32_t));
}

static uint64_t suppression_terms(const struct node *node)
{
    return value_count(node->in[SCORES]);
}

/* Its corners come in any order. */
static struct box box_at(const struct op_call *call, int32_t index)
{
    struct box box = ((const struct box *)call->in[BOXES])[index];
    return (struct box){fminf(box.top, box.bottom), fminf(box.left, box.right),
                        fmaxf(box.top, box.bottom), fmaxf(box.left, box.right)};
}

/* A score once it has met the kept boxes from `first` up to `end`. */
static float lowered(const struct op_call *call, struct candidate next, int32_t first, int32_t end)
{
    const float *reals = call->in[2], sigma = reals[SUPPRESSION_SIGMA];
    const int32_t *kept = call->out[0];
    struct box box = box_at(call, next.index);
    float score = (float)next.score;
    while (end-- > first) {
        float shared = overlap(box, box_at(call, kept[end]));
        if (shared >= reals[SUPPRESSION_OVERLAP])
            return -INFINITY;
        score *= sigma > 0 ? expf(-0.5F / sigma * shared * shared) : 1;
    }
    return score;
}

/* A candidate meets the kept boxes only when it is the best, and waits again if they lower it. */
static bool run_suppression(const struct op_call *call)
{
    const float *scores = call->in[SCORES], *reals = call->in[2];
    size_t boxes = value_count(call->node->in[SCORES]), count = 0;
    struct candidate *heap = call->scratch;
    int32_t *met = (int32_t *)(heap + boxes), kept = 0;
    for (size_t i = 0; i < 2; i++)
        memset(call->out[i], 0, value_size(call->node->out[i]));
    for (size_t i = 0; i < boxes && spend(call, 1); i++) {
        met[i] = 0;
        if (scores[i] > reals[SUPPRESSION_LEAST_SCORE])
            heap[count++] = (struct candidate){scores[i], .index = (int32_t)i};
    }
    make_heap(heap, count);
    while (count && kept < call->node->out[0]->shape[0] && spend(call, 1 + (size_t)kept)) {
        float score = lowered(call, *heap, met[heap->index], kept);
        met[heap->index] = kept;
        if (score == heap->score) {
            ((float *)call->out[1])[kept] = score;
            ((int32_t *)call->out[0])[kept++] = take_best(heap, &count).index;
        } else if (score > reals[SUPPRESSION_LEAST_SCORE]) {
            heap->score = score;
            sift(heap, count, 0);
        } else {
            take_best(heap, &count);
        }
    }
    *(int32_t *)call->out[2] = kept;
    return true;
}

op_family detection_ops = {
    ROW(NON_MAX_SUPPRESSION, "a2 a1 a1 s1", "bab", SIGNATURES({{F32, I32}, 0}), rule_suppression,
        run_suppression, .terms_each = suppression_terms, .scratch_size = suppression_scratch_size,
        .whole = true),
    ROW(DETECTION_POSTPROCESS, "a3 a3 a2 bk ak", "aaaa", SIGNATURES({{F32, I32}, 0}),
        rule_detection, run_detection, .terms_each = detection_terms,
        .scratch_size = detection_scratch_size, .whole = true),
};
