#include "graphs.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define HEAD "{version: {_major: 1, _minor: 0, _patch: 0, _draft: false}, regions: ["
#define REGION(name, inputs, outputs, tensors, operators)                                          \
    "{name: \"" name "\", blocks: [{name: \"" name "\", inputs: [" inputs "], outputs: [" outputs  \
    "], tensors: [" tensors "], operators: [" operators "]}]}"
#define Q(name) "\"" #name "\""
#define INT32(name, shape) "{name: " Q(name) ", type: INT32, shape: [" shape "]},"
#define CONSTANT(name, shape, data)                                                                \
    "{name: " Q(name) ", type: INT32, shape: [" shape "], data: [" data "]},"
#define OP(op, inputs, output) "{op: " #op ", inputs: [" inputs "], outputs: [" Q(output) "]},"
#define OP_WITH(op, inputs, output, type, fields)                                                  \
    "{op: " #op ", inputs: [" inputs "], outputs: [" Q(output) "], attribute_type: " #type         \
                                                               ", attribute: {" fields "}},"
#define TWO(a, b) Q(a) "," Q(b)

__attribute__((format(printf, 1, 2))) static char *print(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    return text;
}

/* clang-format off */

char *graph_adder(int value, int size, int weight)
{
    char *data = malloc(16 * weight), *end = data;
    for (int i = 0; i < weight; i++)
        end += sprintf(end, "%s%d,%d,0,0", i ? "," : "", value & 255, value >> 8);
    char *graph = print(
        HEAD REGION("main", Q(x), Q(y),
            INT32(x, "%d") INT32(sum, "%d") INT32(y, "%d") CONSTANT(c, "%d", "%s"),
            OP(CONST, "", c) OP(ADD, TWO(x, c), sum) OP(IDENTITY, Q(sum), y)) "]}",
        size, size, size, weight, data);
    free(data);
    return graph;
}

char *graph_accumulator(void)
{
    return print(
        HEAD REGION("main", Q(x), Q(y),
            INT32(x, "1") INT32(before, "1") INT32(y, "1")
            "{name: \"total\", type: INT32, shape: [1], data: [0, 0, 0, 0], variable: true,"
            " variable_name: \"total\"}",
            OP(IDENTITY, Q(total), before) OP(ADD, TWO(before, x), y) OP(IDENTITY, Q(y), total))
        "]}");
}

char *graph_recurrent(void)
{
    return print(
        HEAD REGION("main", TWO(x, before), Q(y), INT32(x, "1") INT32(before, "1") INT32(y, "1"),
            OP(ADD, TWO(x, before), y)) "]}");
}

char *graph_growing(void)
{
    return print(
        HEAD REGION("main", TWO(x, before), TWO(y, all),
            INT32(x, "1") INT32(before, "-1") INT32(y, "1") INT32(all, "-1"),
            OP(IDENTITY, Q(x), y) OP_WITH(CONCAT, TWO(before, x), all, ConcatAttribute, "axis: 0"))
        "]}");
}

char *graph_branch(int side)
{
    char *zeros = calloc(8, side);
    for (int i = 0; i < 4 * side; i++)
        zeros[2 * i] = '0', zeros[2 * i + 1] = i < 4 * side - 1 ? ',' : '\0';
    char *graph = print(
        HEAD REGION("main", Q(x), Q(y),
            INT32(x, "1,1") INT32(y, "1,1") CONSTANT(zero, "1,1", "0,0,0,0")
            "{name: \"positive\", type: BOOL, shape: [1, 1]}",
            OP(CONST, "", zero) OP(GREATER, TWO(x, zero), positive)
            OP_WITH(COND_IF, TWO(positive, x), y, CondIfAttribute,
                    "then_graph: \"heavy\", else_graph: \"light\"")) ","
        REGION("light", Q(x), Q(y), INT32(x, "1,1") INT32(y, "1,1"), OP(IDENTITY, Q(x), y)) ","
        REGION("heavy", Q(x), Q(y),
            INT32(x, "1,1") INT32(y, "1,1") CONSTANT(zeros, "%d,1", "%s") INT32(column, "%d,1")
            INT32(row, "1,%d") INT32(square, "%d,%d") INT32(most, "%d,1"),
            OP(CONST, "", zeros) OP(ADD, TWO(x, zeros), column)
            OP_WITH(TRANSPOSE, Q(column), row, TransposeAttribute, "perms: [1, 0]")
            OP_WITH(MINIMUM, TWO(column, row), square, MinimumAttribute, "nan_mode: PROPAGATE")
            OP_WITH(REDUCE_MAX, Q(square), most, ReduceMaxAttribute, "axis: 1, nan_mode: PROPAGATE")
            OP_WITH(REDUCE_MAX, Q(most), y, ReduceMaxAttribute, "axis: 0, nan_mode: PROPAGATE"))
        "]}",
        side, zeros, side, side, side, side, side);
    free(zeros);
    return graph;
}

char *graph_countdown(int step)
{
    return print(
        HEAD REGION("main", Q(x), Q(y), INT32(x, "1") INT32(y, "1"),
            OP_WITH(WHILE_LOOP, Q(x), y, WhileLoopAttribute,
                    "cond_graph: \"cond\", body_graph: \"body\"")) ","
        REGION("cond", Q(x), Q(more),
            INT32(x, "1") CONSTANT(zero, "1", "0,0,0,0") "{name: \"more\", type: BOOL, shape: [1]}",
            OP(CONST, "", zero) OP(GREATER, TWO(x, zero), more)) ","
        REGION("body", Q(x), Q(next),
            INT32(x, "1") INT32(next, "1") CONSTANT(step, "1", "%d,0,0,0"),
            OP(CONST, "", step) OP(SUB, TWO(x, step), next)) "]}",
        step);
}

char *graph_square(int side)
{
    return print(
        HEAD REGION("main", Q(x), Q(y),
            INT32(x, "%d,1") INT32(row, "1,%d") INT32(square, "%d,%d") INT32(y, "%d,1"),
            OP_WITH(TRANSPOSE, Q(x), row, TransposeAttribute, "perms: [1, 0]")
            OP_WITH(MINIMUM, TWO(x, row), square, MinimumAttribute, "nan_mode: PROPAGATE")
            OP_WITH(REDUCE_MAX, Q(square), y, ReduceMaxAttribute, "axis: 1, nan_mode: PROPAGATE"))
        "]}",
        side, side, side, side, side);
}
