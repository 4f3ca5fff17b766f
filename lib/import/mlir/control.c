/* COND_IF and WHILE_LOOP, whose regions become blocks; and calls, which are inlined. */
#include "import/mlir/mlir.h"

/* Makes a value of the current block one of its inputs. */
static void add_input(struct graph_builder *b, struct value *value)
{
    struct block *block = b->block;
    block->inputs = emit_checked(
        b, pool_grow(&b->graph->pool, block->inputs, block->n_inputs, sizeof *block->inputs));
    if (block->inputs)
        block->inputs[block->n_inputs++] = value;
}

static struct value *add_like(struct graph_builder *b, const struct value *value)
{
    return emit_result(b, value->name, value->dtype, value->rank, value->shape);
}

/* Both blocks take all that either borrows, and a loop's body hands it on. */
static void close_block(struct graph_builder *b, struct region regions[2], int index, bool hands_on)
{
    b->block = regions[index].block;
    for (size_t i = 0; i < regions[index].n_results; i++)
        emit_output(b, regions[index].results[i]);
    for (int from = 0; from < 2; from++)
        for (size_t i = 0; i < regions[from].n_borrowed && !b->failed; i++) {
            struct value *value = regions[from].borrowed[i][1];
            value = from == index ? value : add_like(b, value);
            add_input(b, value);
            if (hands_on)
                emit_output(b, value);
        }
}

static struct value **lengthen(struct graph_builder *b, struct value **list, size_t count,
                               size_t more)
{
    struct value **longer = emit_scratch(b, count + more, sizeof *longer);
    return longer && list ? memcpy(longer, list, count * sizeof *list) : NULL;
}

static void add_node(struct region *outer, const struct statement *statement, enum op op,
                     struct value **in, struct region regions[2])
{
    struct graph_builder *b = outer->mlir->b;
    size_t n_in = statement->operands.count, n_out = statement->types.count;
    size_t more = regions[0].n_borrowed + regions[1].n_borrowed;
    struct value **out = lengthen(b, region_results(outer, statement), n_out, more);
    in = lengthen(b, in, n_in, more);
    for (int from = 0; from < 2; from++)
        for (size_t i = 0; i < regions[from].n_borrowed && !b->failed; i++) {
            in[n_in++] = regions[from].borrowed[i][0];
            if (op == OP_WHILE_LOOP)
                out[n_out++] = add_like(b, in[n_in - 1]);
        }
    b->location = mlir_location(&outer->mlir->s, statement);
    emit_unchecked(b, op, &(struct attributes){.blocks = {regions[0].block, regions[1].block}},
                   n_in, in, n_out, out);
}

void mlir_control(struct region *region, const struct statement *statement, enum op op)
{
    static const char *const names[2][2] = {{"then", "else"}, {"condition", "body"}};
    struct mlir *mlir = region->mlir;
    struct graph_builder *b = mlir->b;
    bool loops = op == OP_WHILE_LOOP;
    if (statement->n_regions != 2 || statement->operands.count < !loops) {
        scan_fail(&mlir->s, statement->place, TOSA_INVALID, "%s takes %stwo regions", op_name(op),
                  loops ? "" : "a condition and ");
        return;
    }
    struct value **in = b->n_missing ? NULL : region_operands(region, statement);
    struct region regions[2];
    for (int i = 0; i < 2; i++) {
        regions[i] =
            (struct region){mlir, region, emit_block(b, names[loops][i]), .prefix = region->prefix};
        region_read(&regions[i], statement->regions[i],
                    &(struct region_arguments){statement->arguments,
                                               statement->operands.count - !loops,
                                               in ? in + !loops : NULL, false});
    }
    for (int i = 0; i < 2 && !b->failed && !b->n_missing; i++)
        close_block(b, regions, i, loops && i == 1);
    b->block = region->block;
    if (!b->failed && !b->n_missing)
        add_node(region, statement, op, in, regions);
}

void mlir_call(struct region *region, const struct statement *statement)
{
    struct mlir *mlir = region->mlir;
    struct graph_builder *b = mlir->b;
    size_t name = find_attribute(&statement->attributes, "callee");
    const struct symbol *callee = mlir_symbol(
        mlir, statement, name ? name : find_attribute(&statement->attributes, "name"), "func.func");
    if (!callee)
        return;
    const struct statement *function = &callee->statement;
    if (!function->n_regions) {
        scan_fail(&mlir->s, statement->place, TOSA_UNSUPPORTED,
                  "this calls a function that has no body in the file");
        return;
    }
    struct value **in = b->n_missing ? NULL : region_operands(region, statement);
    struct region body = {mlir, NULL, region->block,
                          .prefix = emit_text(b, "call%zu_", ++mlir->n_calls)};
    struct region_arguments arguments = {function->arguments, statement->operands.count, in, true};
    if (region_read(&body, function->regions[0], &arguments))
        region_define(region, statement, body.n_results, body.results);
}
