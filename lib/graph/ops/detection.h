/* Two operators for detectors, which are LiteRT's and not TOSA's. */
#pragma once

/*
 * DETECTION_POSTPROCESS decodes a detector's boxes, and keeps the best of those
 * that overlap, as LiteRT's TFLite_Detection_PostProcess does.
 *
 * It takes boxes [1, A, 4 or more] and scores [1, A, C] for anchors [A, 4], and the two constants
 * below. It gives corners [1, D, 4], classes [1, D], scores [1, D] and their number [1], best first
 * and then zeros.
 */
enum {
    DETECTION_CLASSES, /* the scores have one more in front if they include the background */
    DETECTION_MOST,
    DETECTION_CLASSES_EACH,
    DETECTION_MOST_OF_CLASS,
    DETECTION_BY_CLASS, /* a box suppresses only those of its own class */
    DETECTION_COUNTS
};

enum {
    DETECTION_SCALES, /* that the boxes' y, x, height and width are divided by */
    DETECTION_LEAST_SCORE = 4,
    DETECTION_MOST_OVERLAP,
    DETECTION_REALS
};

/*
 * NON_MAX_SUPPRESSION takes corners [A, 4], scores [A], the numbers below, and the shape [D]. It
 * gives indices [D], scores [D] and their number, best first and then zeros.
 */
enum {
    SUPPRESSION_OVERLAP, /* a box goes if it has this much with one that is kept */
    SUPPRESSION_LEAST_SCORE,
    SUPPRESSION_SIGMA, /* if above 0, a smaller overlap lowers a score along this Gaussian */
    SUPPRESSION_REALS
};
