/* The configuration file. */
#include "serve/setting.h"

#include <stdarg.h>
#include <string.h>

#include <ini.h>

#include "net/text_file.h"
#include "util/log.h"

struct config {
    struct options *options;
    struct text_file file;
    int set_at[N_SETTINGS]; /* the line */
    bool failed;
};

__attribute__((format(printf, 2, 3))) static bool complain(struct config *config,
                                                           const char *format, ...)
{
    char sentence[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    log_line(LOG_ERR, "%s, line %d: %s", config->file.path, config->file.line, sentence);
    config->failed = true;
    return false;
}

/* Without its indent, inih does not take a line for the rest of the one before. */
static char *next_line(char *out, int size, void *context)
{
    struct config *config = context;
    const char *line = config->failed ? NULL : text_file_next(&config->file);
    if (line && snprintf(out, size, "%s", *line == '#' || *line == ';' ? "" : line) >= size)
        complain(config, "a line holds up to %d bytes", size - 1);
    return line && !config->failed ? out : NULL;
}

/* Removes quotes and a trailing comment. NULL if the quotes do not enclose the value. */
static char *bare_value(char *value)
{
    char *end = value;
    if (*value == '"' || *value == '\'') {
        end = strchr(value + 1, *value);
        if (!end || !strchr("#", end[1 + strspn(end + 1, " \t")]))
            return NULL;
        value++;
    } else if (*value != '#') {
        while (*end && !(strchr(" \t", *end) && end[strspn(end, " \t")] == '#'))
            end++;
    }
    *end = '\0';
    return value;
}

/* Takes "--max-body" and "MAX_BODY" too. */
static const struct setting *find_setting(struct options *options, const char *key)
{
    char *name = options_keep(options, "%s", key + strspn(key, "-"));
    for (char *underscore; (underscore = strchr(name, '_'));)
        *underscore = '-';
    for (const struct setting *setting = settings; setting < settings + N_SETTINGS; setting++)
        if (!strcasecmp(name, setting->name) && setting->offset != offsetof(struct options, config))
            return setting;
    return NULL;
}

static int read_entry(void *context, const char *section, const char *key, const char *written)
{
    struct config *config = context;
    const struct setting *setting = find_setting(config->options, key);
    const char *value = bare_value(options_keep(config->options, "%s", written));
    if (*section && strcasecmp(section, "serve") != 0 && strcasecmp(section, "tosad") != 0)
        return complain(config, "this is in the section [%s], but options need none", section);
    if (!setting)
        return complain(config, "there is no option '%s'; tosad serve --help lists them", key);
    if (!value)
        return complain(config, "the quotes must enclose the whole value of %s", key);
    int *set_at = &config->set_at[setting - settings];
    if (*set_at && setting->kind != LIST && setting->kind != ORIGINS)
        return complain(config, "%s is already set on line %d", key, *set_at);
    *set_at = config->file.line;
    const char *wanted = setting_apply(config->options, setting, value);
    return !wanted || complain(config, "%s needs %s, not '%s'", key, wanted, value);
}

bool config_read(struct options *options, const char *path)
{
    struct config config = {.options = options};
    if (!text_file_open(&config.file, path))
        return false;
    int line = ini_parse_stream(next_line, &config, read_entry, &config);
    if (line != 0 && (!config.failed || line != config.file.line)) {
        config.file.line = line;
        complain(&config, "expected OPTION = VALUE, or a comment that starts with #");
    }
    text_file_close(&config.file);
    return !config.failed;
}
