/* ExecuTorch's location is kilobytes of JSON, of which a person needs their own source line. */
#include "import/flatbuffer/reader.h"

/* A user's own folder, or their environment, may well be named "torch" or "executorch". */
static bool is_users_frame(const char *line)
{
    static const char *const libraries[] = {"-packages/torch/", "-packages/torchao/",
                                            "/pytorch/torch/", "/executorch/backends/",
                                            "/executorch/exir/"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (strstr(line, libraries[i]))
            return false;
    return strstr(line, "File \"");
}

/* A stack trace has two lines for each frame, the place and the code, and the innermost last. */
static void find_frame(struct source *json, const char **place, const char **code)
{
    struct table root = {json, json->root, "torch_info"};
    struct list lines = get_list(get_table(root, "torch_info", "stack_trace"), "stack_trace");
    while (list_has_more(&lines)) {
        const char *line = next_name(&lines);
        if (is_users_frame(line)) {
            *place = line + strspn(line, " ");
            *code = next_name(&lines);
        }
    }
}

const char *read_location(struct reader *reader, struct table op)
{
    const char *text = get_remark(get_table(op, "location", "text"), "text");
    if (*text != '{')
        return *text ? text : NULL;
    tosa_error error = {0};
    struct source json = {.bytes = (const uint8_t *)text,
                          .size = strlen(text),
                          .pool = &reader->scratch,
                          .error = &error};
    const char *place = NULL, *code = "";
    if (text_open(&json))
        find_frame(&json, &place, &code);
    text_close(&json);
    if (error.status == TOSA_NO_MEMORY)
        return source_allocated(&reader->source, NULL);
    if (!place)
        return text;
    code += strspn(code, " ");
    return source_allocated(&reader->source, pool_printf(&reader->graph->pool, "%s%s%s", place,
                                                         *code ? ": " : "", code));
}
