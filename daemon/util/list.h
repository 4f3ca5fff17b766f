/* An intrusive circular list. A link that is in no list points at itself, as an empty list does. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct list {
    struct list *next, *previous;
};

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define LIST_EACH(each, head)                                                                      \
    for (struct list * (each) = (head)->next; (each) != (head); (each) = (each)->next)

static inline void list_init(struct list *list)
{
    list->next = list->previous = list;
}

static inline bool list_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *list, struct list *link)
{
    *link = (struct list){.next = list, .previous = list->previous};
    link->previous->next = link;
    list->previous = link;
}

static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

static inline void list_prepend(struct list *list, struct list *link)
{
    list_append(list->next, link);
}

/* Removes the first link and returns it, or NULL. */
static inline struct list *list_pop(struct list *list)
{
    struct list *first = list->next;
    if (first == list)
        return NULL;
    list->next = first->next;
    list->next->previous = list;
    list_init(first);
    return first;
}

static inline void list_move_all(struct list *to, struct list *from)
{
    for (struct list *link; (link = list_pop(from));)
        list_append(to, link);
}
