/*
 * Lays expressions out as phases of instructions, and gives their streams room in the scratch.
 *
 * Why each stream holds its value when it is read. Expressions are listed after their arguments, so
 * a fold or a spread gets its phase after all those beneath it, and computing one block never meets
 * another level. An instruction's operands are stored before its accumulator is computed, so
 * nothing comes between that and the instruction. A stream is written by just one instruction, and
 * never reused. Within a phase, a block's store comes before its loads, so one block of room is
 * enough; a stream that a later phase reads is moved to the tile, where all blocks stay.
 */
#include <string.h>

#include "base/arith.h"
#include "compile/lower/tensor/expression.h"
#include "compile/lower/tensor/tensor.h"

enum { TILE_BYTES = 24576, SLOW_COST = 6 };

static const struct {
    bool slow;         /* it takes about SLOW_COST times as long as a sum */
    enum stage mirror; /* takes the same two arguments the other way round, or is STAGE_done */
} stage_traits[STAGE_COUNT] = {
    [STAGE_add] = {.mirror = STAGE_add},
    [STAGE_subtract] = {.mirror = STAGE_subtract_from},
    [STAGE_multiply] = {.mirror = STAGE_multiply},
    [STAGE_greater] = {.mirror = STAGE_less},
    [STAGE_float_add] = {.mirror = STAGE_float_add},
    [STAGE_float_subtract] = {.mirror = STAGE_float_subtract_from},
    [STAGE_float_multiply] = {.mirror = STAGE_float_multiply},
    [STAGE_checked_add] = {true, STAGE_checked_add},
    [STAGE_shifted_product] = {true, STAGE_shifted_product},
    [STAGE_scale] = {.slow = true},
    [STAGE_scale_twice] = {.slow = true},
    [STAGE_look_up_8] = {.slow = true},
    [STAGE_look_up_32] = {.slow = true},
    [STAGE_interpolate] = {.slow = true},
    [STAGE_require] = {.slow = true},
    [STAGE_checked_subtract] = {.slow = true},
    [STAGE_divide] = {.slow = true},
    [STAGE_rescale] = {.slow = true},
    [STAGE_reciprocal] = {.slow = true},
    [STAGE_sqrt] = {.slow = true},
    [STAGE_exp] = {.slow = true},
    [STAGE_log] = {.slow = true},
    [STAGE_power] = {.slow = true},
    [STAGE_sigmoid] = {.slow = true},
    [STAGE_tanh] = {.slow = true},
    [STAGE_erf] = {.slow = true},
    [STAGE_sin] = {.slow = true},
    [STAGE_cos] = {.slow = true},
};

/* A stream that has no room yet. */
struct slot {
    struct stream stream;
    bool per_row;
    size_t made, moved; /* the phase that made it, and one more than the last that listed it */
    int spreads;        /* the slot whose rows it repeats, or 0 */
};

struct scheduler {
    struct compiler *c;
    const struct region *region;
    const struct stage_kernels *kernels;
    size_t block; /* in elements */
    size_t n_slots, n_phases, n_inputs, n_code;
    struct slot *slots; /* the first is for the operands that an instruction lacks */
    struct phase *phases;
    struct value **inputs;
    struct instruction *code;
    enum stage *stages; /* of the code */
    const struct expression *accumulator;
    double cost, begun, most; /* in simple stages on one block: so far, before this phase, in one */
    size_t busiest;
};

static int add_slot(struct scheduler *s, struct stream stream, bool per_row)
{
    s->slots[s->n_slots] = (struct slot){stream, per_row, .made = s->n_phases};
    return (int)s->n_slots++;
}

static const struct walk *lasting_walk(const struct scheduler *s, struct walk walk)
{
    return lasting_copy(s->c, &walk, sizeof walk);
}

/* The least number of runs that make whole blocks. */
static size_t runs_per_block(const struct scheduler *s, size_t run)
{
    size_t runs = s->block;
    for (; run % 2 == 0 && runs > 1; run /= 2)
        runs /= 2;
    return runs;
}

/* A short input that cycles is repeated, so that few blocks straddle its end. */
static int add_input(struct scheduler *s, const struct expression *leaf)
{
    struct walk walk = leaf->walk;
    size_t count = s->region->rows * (leaf->per_row ? 1 : s->region->columns);
    size_t copies = min_int(runs_per_block(s, walk.run), min_int(MAX_TILE, count / 4) / walk.run);
    bool cycles = !walk.repeats && walk.rank == 1 && !walk.strides[0] && copies > 1;
    walk.run *= cycles ? copies : 1;
    s->inputs[s->n_inputs] = leaf->value;
    struct stream stream = {cycles ? HOME_CYCLE : HOME_INPUT, .input = s->n_inputs++,
                            .period = leaf->walk.run, .size = tosa_dtype_size(leaf->value->dtype)};
    stream.place = walk.first * stream.size;
    stream.walk = walk.repeats || walk.run < count ? lasting_walk(s, walk) : NULL;
    return add_slot(s, stream, leaf->per_row);
}

static struct instruction *emit(struct scheduler *s, enum stage stage, const int operands[],
                                int count)
{
    s->stages[s->n_code] = stage;
    struct instruction *instruction = &s->code[s->n_code++];
    for (int i = 0; i < count; i++) {
        struct slot *slot = &s->slots[operands[i]];
        instruction->operands[i] = (uint16_t)operands[i];
        if (slot->stream.home == HOME_BLOCK && slot->made != s->n_phases)
            slot->stream.home = HOME_TILE;
    }
    size_t columns = s->phases[s->n_phases].per_row ? 1 : s->region->columns;
    s->cost += (stage_traits[stage].slow ? SLOW_COST : 1) * (double)(s->region->rows * columns) /
               (double)s->block;
    return instruction;
}

static void compute(struct scheduler *s, struct expression *e);

static bool is_in_memory(const struct expression *e)
{
    return e->stream || e->kind == SCALAR || (e->kind == LEAF && e->stage == STAGE_load_32);
}

static int store(struct scheduler *s, struct expression *e)
{
    int slot = add_slot(s, (struct stream){HOME_BLOCK, .size = 4}, s->phases[s->n_phases].per_row);
    emit(s, STAGE_store_32, &slot, 1);
    e->stream = e->kind == SCALAR ? e->stream : slot;
    return slot;
}

/* The stream of an expression's lanes. Making one may use the accumulator. */
static int in_memory(struct scheduler *s, struct expression *e)
{
    if (!e->stream && e->kind == SCALAR)
        e->stream = add_slot(s, (struct stream){HOME_SCALAR, .value = e->immediate.low}, false);
    else if (!e->stream && is_in_memory(e))
        e->stream = add_input(s, e);
    else if (!e->stream)
        compute(s, e);
    return e->stream ? e->stream : store(s, e);
}

static void apply(struct scheduler *s, const struct expression *e)
{
    struct expression *arguments[1 + MAX_STAGE_OPERANDS];
    memcpy(arguments, e->arguments, sizeof arguments);
    enum stage stage = e->stage;
    if (stage_traits[stage].mirror && is_in_memory(arguments[0]) &&
        (!is_in_memory(arguments[1]) || arguments[1] == s->accumulator)) {
        arguments[0] = e->arguments[1];
        arguments[1] = e->arguments[0];
        stage = stage_traits[stage].mirror;
    }
    int operands[MAX_STAGE_OPERANDS], count = 0;
    for (; count < MAX_STAGE_OPERANDS && arguments[count + 1]; count++)
        operands[count] = in_memory(s, arguments[count + 1]);
    compute(s, arguments[0]);
    struct instruction *instruction = emit(s, stage, operands, count);
    instruction->immediate = e->immediate;
    instruction->check = e->check;
}

/* Brings an expression into the accumulator. */
static void compute(struct scheduler *s, struct expression *e)
{
    if (s->accumulator == e)
        return;
    if (is_in_memory(e)) {
        emit(s, STAGE_load_32, &(int){in_memory(s, e)}, 1);
    } else if (e->kind == LEAF) {
        emit(s, e->stage, &(int){add_input(s, e)}, 1);
    } else {
        apply(s, e);
        if (e->uses > 1)
            store(s, e);
    }
    s->accumulator = e;
}

static struct phase *begin_phase(struct scheduler *s, bool per_row)
{
    s->accumulator = NULL;
    s->begun = s->cost;
    s->phases[s->n_phases] = (struct phase){per_row, .code = &s->code[s->n_code]};
    return &s->phases[s->n_phases];
}

static void end_phase(struct scheduler *s)
{
    emit(s, STAGE_done, NULL, 0);
    if (s->cost - s->begun > s->most && !s->phases[s->n_phases].per_row) {
        s->most = s->cost - s->begun;
        s->busiest = s->n_phases;
    }
    s->n_phases++;
}

/* Whether an expression is a whole input that can be folded where it lies. */
static bool is_foldable_input(const struct scheduler *s, const struct expression *e)
{
    return e->kind == LEAF && (e->stage == STAGE_load_8 || e->stage == STAGE_load_32) &&
           e->walk.run == s->region->rows * s->region->columns && !e->walk.repeats;
}

/* Leaves all of a tile's values of `e` in the scratch, if they are not there yet. */
static int in_tile(struct scheduler *s, struct expression *e)
{
    int slot = in_memory(s, e);
    enum home home = s->slots[slot].stream.home;
    if ((home != HOME_BLOCK && home != HOME_TILE) || s->slots[slot].spreads) {
        compute(s, e);
        slot = store(s, e);
    }
    s->slots[slot].stream.home = HOME_TILE;
    return slot;
}

/* Folds and spreads need the whole of their argument first, so each ends a phase. */
static void cross_levels(struct scheduler *s, struct expression *e)
{
    struct expression *argument = e->arguments[0];
    struct phase *phase = begin_phase(s, e->kind == SPREAD);
    bool in_place = e->kind == FOLDED && !e->check && is_foldable_input(s, argument);
    int from = in_place ? add_input(s, argument) : in_tile(s, argument);
    end_phase(s);
    e->stream = add_slot(s, (struct stream){HOME_TILE, .size = 4}, e->per_row);
    if (e->kind == SPREAD) {
        s->slots[e->stream].spreads = from;
        return;
    }

    phase->folds = true;
    phase->fold = e->immediate.options;
    phase->check = e->check;
    phase->from = (size_t)from;
    phase->to = (size_t)e->stream;
    s->cost += (double)s->region->rows * (2 + (double)s->region->columns / (double)s->block);
}

static void store_result(struct scheduler *s, struct expression *result, const struct value *out)
{
    size_t count = value_count(out);
    begin_phase(s, count < s->region->rows * s->region->columns);
    compute(s, result);
    struct stream stream = {HOME_OUTPUT, .size = tosa_dtype_size(out->dtype)};
    emit(s, lane_rows[out->dtype].store, &(int){add_slot(s, stream, false)}, 1);
    end_phase(s);
}

/* Chooses a phase's stages, and lists the streams that move in it. The output comes last. */
static void finish_phase(struct scheduler *s, size_t index, struct instruction code[],
                         size_t tile_rows)
{
    struct phase *phase = &s->phases[index];
    bool is_short =
        tile_rows * (phase->per_row ? 1 : s->region->columns) <= SHORT_VECTORS * s->kernels->lanes;
    uint16_t *moving = temporary(s->c, s->n_slots, sizeof *moving);
    size_t first = (size_t)(phase->code - s->code);
    for (size_t at = first; moving && (at == first || s->stages[at - 1] != STAGE_done); at++) {
        code[at].stage = s->kernels->stages[s->stages[at]][is_short];
        for (int i = 0; i < MAX_STAGE_OPERANDS; i++) {
            struct slot *slot = &s->slots[code[at].operands[i]];
            if (stream_moves(&slot->stream) && slot->moved != index + 1)
                moving[phase->n_moving++] = code[at].operands[i];
            slot->moved = index + 1;
        }
    }
    phase->code = code + first;
    phase->moving = lasting_copy(s->c, moving, phase->n_moving * sizeof *moving);
}

/* A single phase reads and writes steadily, which the hardware foresees. */
static size_t choose_prefetched(const struct scheduler *s, const struct value *out)
{
    size_t count = s->region->rows * s->region->columns;
    for (size_t i = 0; i < s->n_slots && s->n_phases > 1 && value_count(out) == count; i++)
        if (s->slots[i].stream.home == HOME_INPUT && s->slots[i].stream.period == count)
            return i;
    return 0;
}

/* Whether most of a stream's blocks straddle runs, and so are put together in its buffer. */
static bool has_short_runs(const struct scheduler *s, const struct slot *slot)
{
    const struct walk *walk = slot->stream.home == HOME_INPUT ? slot->stream.walk : NULL;
    size_t run = slot->spreads ? s->region->columns : walk ? walk->run : 0;
    return run < 2 * s->block && run % s->block;
}

/* A tile's streams fit in the nearest cache together, and it is whole blocks if it can be. */
static size_t choose_tile_rows(const struct scheduler *s)
{
    size_t wide = 0, columns = s->region->columns, whole = runs_per_block(s, columns);
    for (size_t i = 0; i < s->n_slots; i++)
        wide += !s->slots[i].per_row &&
                (has_short_runs(s, &s->slots[i]) ||
                 (s->slots[i].stream.home == HOME_TILE && !s->slots[i].spreads));
    size_t rows = max_int(min_int(TILE_BYTES / 4 / max_int(wide, 1), MAX_TILE) / columns, 1);
    return min_int(rows >= whole ? rows - rows % whole : rows, s->region->rows);
}

static size_t take(size_t *used, size_t size)
{
    size_t place = *used;
    *used = size_add(place, size_aligned(size));
    return place;
}

/* Returns the size of the scratch. */
static size_t place_streams(struct scheduler *s, struct stream streams[], size_t tile_rows)
{
    size_t used = 0, block = s->block, columns = s->region->columns;
    const struct walk *spread = lasting_walk(s, (struct walk){columns, true, 1, .strides = {1}});
    take(&used,
         offsetof(struct machine, blocks) + s->n_slots * sizeof(struct block_at[CHUNK_BLOCKS]));
    for (size_t i = 0; i < s->n_slots; i++) {
        const struct slot *slot = &s->slots[i];
        struct stream *stream = &streams[i];
        *stream = slot->stream;
        size_t count = tile_rows * (slot->per_row ? 1 : columns);
        if (stream->home == HOME_TILE) {
            stream->walk = slot->spreads ? spread : NULL;
            stream->place =
                slot->spreads ? streams[slot->spreads].place : take(&used, (count + block) * 4);
        }
        if (stream->home == HOME_CYCLE)
            stream->place = take(&used, stream->walk->run * stream->size);
        size_t room = min_int(round_up(count, block), stream->walk ? CHUNK_BLOCKS * block : block);
        stream->buffer = take(&used, room * stream->size + TOSA_ALIGNMENT);
    }
    return used;
}

struct piped {
    const struct pipeline_kernels *kernels;
    struct pipeline pipeline;
};

static bool run_piped(const void *params, const struct work *work)
{
    const struct piped *piped = params;
    struct fault fault = piped->kernels->run(&piped->pipeline, work);
    const struct check_site *check = fault.check;
    return check ? fail_at(check->node, fault.element, check->cause, work->error) : !fault.stopped;
}

static void add_pipeline(struct scheduler *s, struct value *out)
{
    const struct region *region = s->region;
    struct stream *streams = lasting(s->c, s->n_slots, sizeof *streams);
    struct instruction *code = lasting_copy(s->c, s->code, s->n_code * sizeof *code);
    if (s->c->failed)
        return;
    size_t tile_rows = choose_tile_rows(s), scratch_size = place_streams(s, streams, tile_rows);
    for (size_t i = 0; i < s->n_phases; i++)
        finish_phase(s, i, code, tile_rows);
    struct piped piped = {pipeline_kernels_at(s->c->level),
                          {region->rows, region->columns, tile_rows, s->n_slots, s->n_phases,
                           streams, lasting_copy(s->c, s->phases, s->n_phases * sizeof *s->phases),
                           choose_prefetched(s, out), s->busiest, s->c->options->strict}};
    add_step(s->c, &(struct draft){"pipeline", run_piped, lasting_copy(s->c, &piped, sizeof piped),
                                   .units = divide_up(region->rows, tile_rows),
                                   .cost = 30 + 2 * (s->cost + (double)s->n_code),
                                   .scratch_size = scratch_size, .n_in = s->n_inputs,
                                   .in = s->inputs, .n_out = 1, .out = &out});
}

/* Returns how many uses there are. */
static size_t count_uses(struct expression *e)
{
    size_t count = 1;
    if (e->uses++ == 0)
        for (size_t i = 0; i < COUNT_OF(e->arguments) && e->arguments[i]; i++)
            count += count_uses(e->arguments[i]);
    return count;
}

void schedule(struct compiler *c, const struct region *region)
{
    struct value *out = region->nodes[0]->out[0];
    struct expression *first, *result = express(c, region, &first);
    if (c->failed)
        return;
    /* Each use takes at most a stage or a load, a store, and the end of a phase. */
    size_t most = 3 * count_uses(result) + 2;
    struct scheduler s = {c,
                          region,
                          stage_kernels_at(c->level),
                          BLOCK_VECTORS * stage_kernels_at(c->level)->lanes,
                          .n_slots = 1,
                          .slots = temporary(c, most, sizeof *s.slots),
                          .phases = temporary(c, most, sizeof *s.phases),
                          .inputs = temporary(c, most, sizeof *s.inputs),
                          .code = temporary(c, most, sizeof *s.code),
                          .stages = temporary(c, most, sizeof *s.stages)};
    if (c->failed)
        return;
    for (struct expression *e = first; e; e = e->next)
        if (e->uses && (e->kind == FOLDED || e->kind == SPREAD))
            cross_levels(&s, e);
    store_result(&s, result, out);
    add_pipeline(&s, out);
}
