/* The table of options: each row is a flag, a line of --help and a key of tosad.conf. */
#pragma once

#include "serve/options.h"

enum kind { TEXT, ADDRESS, ISA, LIST, ORIGINS, SWITCH, LEVEL, NUMBER, SIZE, TIME };

struct setting {
    const char *name, *argument;
    enum kind kind;
    size_t offset;
    const char *help;     /* it may end with the default, in parentheses */
    uint64_t least, most; /* of a quantity; 0 for no upper limit */
};

enum { N_SETTINGS = 29 };
extern const struct setting settings[];

/* Sets an option from a copy of `value`. Returns NULL, or what it wanted instead. */
const char *setting_apply(struct options *options, const struct setting *setting,
                          const char *value);
/* Its line of --help. */
void setting_print(const struct options *defaults, const struct setting *setting);

/* Applies a configuration file, or logs the line that is wrong. */
bool config_read(struct options *options, const char *path);

/* A string that lasts as long as the options. Both of these exit if memory runs out. */
__attribute__((format(printf, 2, 3))) char *options_keep(struct options *options,
                                                         const char *format, ...);
void text_list_append(struct text_list *list, const char *text);
