#include "cli/classes.h"

#include <math.h>
#include <stdlib.h>

/* Keeps the best `depth` classes in order, by insertion. NaN comes last. */
static void rank_row(const tosa_tensor *scores, size_t first, const struct ranking *ranking,
                     struct pick picks[], double best[])
{
    for (size_t class = 0; class < ranking->classes; class ++) {
        double score = fmax(tensor_value(scores, first + class), -INFINITY);
        size_t at = class < ranking->depth ? class : ranking->depth;
        for (; at > 0 && score > best[at - 1]; at--) {
            if (at < ranking->depth) {
                picks[at] = picks[at - 1];
                best[at] = best[at - 1];
            }
        }
        if (at < ranking->depth) {
            picks[at].class = class;
            best[at] = score;
        }
    }
    for (struct pick *pick = picks; pick < picks + ranking->depth; pick++)
        describe_element(pick->score, scores, first + pick->class);
}

int64_t count_classes(const tosa_tensor *scores, size_t samples)
{
    for (int axis = scores->rank - 1; axis >= (samples > 1); axis--)
        if (scores->shape[axis] != 1)
            return scores->shape[axis];
    return 1;
}

struct ranking rank_classes(const tosa_tensor *scores, size_t samples, size_t depth)
{
    struct ranking ranking = {.classes = (size_t)count_classes(scores, samples)};
    if (ranking.classes <= 1)
        fail("output \"%s\" has one value for each sample, not a score for each class; --outputs "
             "picks another tensor",
             scores->name);
    ranking.rows = tosa_tensor_count(scores) / ranking.classes;
    ranking.depth = depth < ranking.classes ? depth : ranking.classes;
    ranking.picks = allocate(ranking.rows * ranking.depth, sizeof *ranking.picks);
    double *best = allocate(ranking.depth, sizeof *best);
    for (size_t row = 0; row < ranking.rows; row++)
        rank_row(scores, row * ranking.classes, &ranking, &ranking.picks[row * ranking.depth],
                 best);
    free(best);
    return ranking;
}
