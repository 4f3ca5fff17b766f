/* An intrusive circular list. A link that is in no list points at itself, as an empty list does. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct link {
    struct link *next, *previous;
};

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define LIST_EACH(each, list)                                                                      \
    for (struct link * (each) = (list)->next; (each) != (list); (each) = (each)->next)

static inline void list_init(struct link *list)
{
    list->next = list->previous = list;
}

static inline bool list_empty(const struct link *list)
{
    return list->next == list;
}

static inline void list_append(struct link *list, struct link *link)
{
    *link = (struct link){.next = list, .previous = list->previous};
    link->previous->next = link;
    list->previous = link;
}

static inline void list_remove(struct link *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Removes the first link and returns it, or NULL. */
static inline struct link *list_pop(struct link *list)
{
    struct link *first = list->next;
    if (first == list)
        return NULL;
    list->next = first->next;
    list->next->previous = list;
    list_init(first);
    return first;
}

static inline void list_move_all(struct link *to, struct link *from)
{
    for (struct link *link; (link = list_pop(from));)
        list_append(to, link);
}
