#include "graph/order.h"

#include <stdlib.h>

#include "graph/row.h"

/* A node, which waits on one operand at a time. */
struct task {
    struct node *node;
    size_t operand; /* those before it are ready */
    struct task *next, *follower;
    bool held, placed;
};

struct slot {
    bool defined, ready;
    struct task *writer, *waiting;
};

static bool define_values(struct block *block, struct task tasks[], struct slot slots[],
                          tosa_error *error)
{
    for (size_t i = 0; i < block->n_inputs; i++) {
        struct value *input = block->inputs[i];
        if (slots[input->id].defined)
            return FAIL(error, TOSA_INVALID, "the input %s is listed twice",
                        value_label(input).text);
        slots[input->id] = (struct slot){.defined = true, .ready = true};
        input->data = NULL;
    }
    for (size_t id = 0; id < block->n_values; id++)
        if (block->values[id]->data)
            slots[id] = (struct slot){.defined = true, .ready = true};
    for (size_t i = 0; i < block->n_nodes; i++) {
        struct node *node = tasks[i].node = block->nodes[i];
        for (struct value **out = node->out; out < node->out + node->n_out; out++) {
            if (slots[(*out)->id].defined)
                return FAIL_NODE(node, error, TOSA_INVALID,
                                 "%s is written twice: it is already an input, a constant or a "
                                 "result",
                                 value_label(*out).text);
            slots[(*out)->id] = (struct slot){.defined = true, .writer = &tasks[i]};
        }
    }
    return true;
}

static bool check_uses(const struct block *block, const struct slot slots[], tosa_error *error)
{
    for (size_t i = 0; i < block->n_nodes; i++) {
        const struct node *node = block->nodes[i];
        for (struct value **in = node->in; in < node->in + node->n_in; in++)
            if (!slots[(*in)->id].defined)
                return FAIL_NODE(node, error, TOSA_INVALID,
                                 "%s is missing: it is no input or constant, and no operator "
                                 "writes it",
                                 value_label(*in).text);
    }
    for (size_t i = 0; i < block->n_outputs; i++)
        if (!slots[block->outputs[i]->id].defined)
            return FAIL(error, TOSA_INVALID, "the output %s is missing: no operator writes it",
                        value_label(block->outputs[i]).text);
    return true;
}

static void push(struct task **stack, struct task *task)
{
    task->next = *stack;
    *stack = task;
}

/* The slot of the first operand that the task still lacks, or NULL. */
static struct slot *lacking(struct task *task, struct slot slots[])
{
    for (; task->operand < task->node->n_in; task->operand++)
        if (!slots[task->node->in[task->operand]->id].ready)
            return &slots[task->node->in[task->operand]->id];
    return NULL;
}

static void wake(struct slot *slot, struct task **stack)
{
    slot->ready = true;
    for (struct task *task; (task = slot->waiting);) {
        slot->waiting = task->next;
        push(stack, task);
    }
}

/* Places a task, and all that waited for it, after the `placed` nodes. Returns their new count. */
static size_t place(struct block *block, size_t placed, struct task *task, struct slot slots[])
{
    task->held = false;
    for (struct task *stack = task; (task = stack);) {
        stack = task->next;
        struct slot *slot = lacking(task, slots);
        if (slot) {
            push(&slot->waiting, task);
            continue;
        }
        block->nodes[placed++] = task->node;
        task->placed = true;
        for (size_t out = 0; out < task->node->n_out; out++)
            wake(&slots[task->node->out[out]->id], &stack);
        if (task->follower && task->follower->held) {
            task->follower->held = false;
            push(&stack, task->follower);
        }
    }
    return placed;
}

/* Returns how many nodes it could place. One that may touch a variable is held back for the last
 * such before it, unless that turns out to depend on it. */
static size_t place_nodes(struct block *block, struct task tasks[], struct slot slots[])
{
    size_t placed = 0;
    struct task *end = tasks + block->n_nodes;
    for (struct task *task = tasks, *last = NULL; task < end; task++) {
        if (control_ops[task->node->op]) {
            task->held = last && !last->placed;
            if (last)
                last->follower = task;
            last = task;
        }
        if (!task->held)
            placed = place(block, placed, task, slots);
    }
    for (struct task *task = tasks; task < end; task++)
        if (task->held)
            placed = place(block, placed, task, slots);
    return placed;
}

/* A node that still waits may be only downstream of a cycle; going upstream ends within one. */
static bool refuse_cycle(size_t n_tasks, struct task *task, struct slot slots[], tosa_error *error)
{
    while (task->placed)
        task++;
    for (size_t step = 0; step < n_tasks; step++)
        task = slots[task->node->in[task->operand]->id].writer;
    return FAIL_NODE(task->node, error, TOSA_INVALID,
                     "the graph has a cycle: %s depends on this operator's own result",
                     value_label(task->node->in[task->operand]).text);
}

static void drop_undefined(struct block *block, const struct slot slots[])
{
    size_t kept = 0;
    for (size_t id = 0; id < block->n_values; id++)
        if (slots[id].defined) {
            block->values[id]->id = kept;
            block->values[kept++] = block->values[id];
        }
    block->n_values = kept;
}

bool block_order(struct block *block, tosa_error *error)
{
    struct task *tasks = calloc(block->n_nodes + 1, sizeof *tasks);
    struct slot *slots = calloc(block->n_values + 1, sizeof *slots);
    bool ok = ((tasks && slots) || FAIL_NO_MEMORY(error)) &&
              define_values(block, tasks, slots, error) && check_uses(block, slots, error) &&
              (place_nodes(block, tasks, slots) == block->n_nodes ||
               refuse_cycle(block->n_nodes, tasks, slots, error));
    if (ok)
        drop_undefined(block, slots);
    free(tasks);
    free(slots);
    return ok;
}
