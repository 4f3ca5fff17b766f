#include "cli/files/members.h"

#include <string.h>

/* Passes over the mark, and makes what follows it the present value. */
static bool take(struct members *members, char mark)
{
    size_t at = members->end;
    while (at < members->size && strchr(" \t\r\n", members->text[at]))
        at++;
    if (at == members->size || members->text[at] != mark)
        return false;
    members->start = members->end = at + 1;
    return tosa_json_skip(members->text, members->size, &members->end, NULL);
}

bool members_next(struct members *members)
{
    bool keyed = take(members, members->start == members->end ? '{' : ',');
    json_decref(members->key);
    members->key = keyed ? members_value(members) : NULL;
    if (json_is_string(members->key) && take(members, ':'))
        return true;
    json_decref(members->key);
    members->key = NULL;
    return false;
}

bool members_find(struct members *members, const char *key)
{
    while (members_next(members)) {
        if (strcmp(json_string_value(members->key), key) == 0) {
            json_decref(members->key);
            members->key = NULL;
            return true;
        }
    }
    return false;
}

struct members members_enter(const struct members *members)
{
    return (struct members){members->text, members->end, members->start, members->start, NULL};
}

json_t *members_value(const struct members *members)
{
    return json_loadb(members->text + members->start, members->end - members->start,
                      JSON_DECODE_ANY, NULL);
}
