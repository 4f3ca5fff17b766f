/* tosad models: lists, uploads, names, rolls back and deletes the models of a daemon. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/model.h"
#include "cli/runner/client.h"

#define DEFAULT_URL "http://127.0.0.1:8080"

enum { SHORT_ID = 12 };

struct models {
    struct client_options daemon;
    bool json;
    const struct action *action;
    char **arguments;
    struct client *client;
};

/* Frees `path`. */
static json_t *ask(const struct models *models, const char *method, char *path, const char *body,
                   const char *place)
{
    struct request request = {method, path, body ? "application/json" : NULL, body,
                              body ? strlen(body) : 0};
    json_t *answer = reply_to_json(models->client, client_call(models->client, request), place);
    free(path);
    return answer;
}

static const char *text_at(const struct models *models, json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    if (!text)
        fail_reply(models->client);
    return text;
}

static void print_model(const struct models *models, json_t *model)
{
    size_t size = (size_t)json_integer_value(json_object_get(model, "size"));
    print_safely(stdout, "%-*.*s  %10s  %-6s  %-5s ", SHORT_ID, SHORT_ID,
                 text_at(models, model, "id"), describe_size(size).text,
                 json_is_true(json_object_get(model, "loaded")) ? "yes" : "no",
                 json_is_true(json_object_get(model, "fixed")) ? "yes" : "no");
    json_t *names = json_object_get(model, "names");
    for (size_t i = 0; i < json_array_size(names); i++)
        if (json_is_string(json_array_get(names, i)))
            print_safely(stdout, " %s", json_string_value(json_array_get(names, i)));
    putchar('\n');
}

static json_t *list(const struct models *models)
{
    json_t *all = ask(models, "GET", text_format("/models"), NULL, models->daemon.url);
    if (!json_is_array(all))
        fail_reply(models->client);
    if (models->json)
        return all;
    printf("%-*s  %10s  LOADED  FIXED  NAMES\n", SHORT_ID, "ID", "SIZE");
    for (size_t i = 0; i < json_array_size(all); i++)
        print_model(models, json_array_get(all, i));
    return all;
}

static json_t *move_name(const struct models *models, const char *name, const char *model)
{
    json_t *target = json_pack("{s:s}", "id", model);
    if (!target)
        fail("the model's name is not UTF-8");
    char *body = need(json_dumps(target, 0));
    json_t *moved = ask(models, "PUT", path_with("/names/", name, ""), body, name);
    free(body);
    json_decref(target);
    if (json_object_get(moved, "warning"))
        note("%s", text_at(models, moved, "warning"));
    if (models->json)
        return moved;
    print_safely(stdout, "%s -> %s", name, text_at(models, moved, "id"));
    if (json_object_get(moved, "previous"))
        print_safely(stdout, " (was %.*s)", SHORT_ID, text_at(models, moved, "previous"));
    putchar('\n');
    return moved;
}

/* The name moves last, so that no request meets the model without its card. */
static json_t *push(const struct models *models)
{
    const char *path;
    char *name = split_argument(models->arguments[0], &path), *card_path = card_beside(path);
    char *card = card_path ? text_read(card_path, NULL) : NULL;
    json_t *model = client_upload(models->client, path);
    const char *id = text_at(models, model, "id");
    if (card && *card)
        json_decref(ask(models, "PUT", path_with("/models/", id, "/card"), card, card_path));
    if (*name) {
        json_object_update_new(model, move_name(models, name, id));
    } else if (!models->json) {
        print_safely(stdout, "%s", id);
        putchar('\n');
    }
    free(card);
    free(card_path);
    free(name);
    return model;
}

static json_t *give_name(const struct models *models)
{
    return move_name(models, models->arguments[0], models->arguments[1]);
}

static json_t *roll_back(const struct models *models)
{
    const char *name = models->arguments[0];
    json_t *entry = ask(models, "GET", path_with("/names/", name, ""), NULL, name);
    json_t *before = json_array_get(json_object_get(entry, "history"), 1);
    if (!before)
        fail("%s has pointed to no other model", name);
    json_t *moved = move_name(models, name, text_at(models, before, "id"));
    json_decref(entry);
    return moved;
}

static json_t *delete_model(const struct models *models)
{
    const char *model = models->arguments[0];
    return ask(models, "DELETE", path_with("/models/", model, ""), NULL, model);
}

static const struct action {
    const char *name, *usage;
    int n_arguments;
    json_t *(*run)(const struct models *models); /* returns the daemon's answer */
} actions[] = {
    {"list", "no arguments", 0, list},    {"push", "[NAME=]GRAPH", 1, push},
    {"name", "NAME MODEL", 2, give_name}, {"rollback", "NAME", 1, roll_back},
    {"delete", "MODEL", 1, delete_model}, {0},
};

enum { URL = 0x100, JSON };

static const struct argp_option options[] = {
    {"url", URL, "URL", 0, "the daemon's URL, or unix:PATH (default: " DEFAULT_URL ")", 0},
    {"json", JSON, NULL, 0, "print the daemon's answer as JSON", 0},
    {NULL, 'h', NULL, OPTION_HIDDEN, NULL, 0},
    {0},
};

static void parse_action(struct models *models, const struct argp_state *state)
{
    const char *word = state->argv[state->next];
    const struct action *action = actions;
    while (action->name && strcmp(action->name, word) != 0)
        action++;
    if (!action->name)
        argp_error(state, "'%s' is not list, push, name, rollback or delete", word);
    else if (state->argc - state->next - 1 != action->n_arguments)
        argp_error(state, "%s takes %s", word, action->usage);
    models->action = action;
    models->arguments = state->argv + state->next + 1;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct models *models = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &models->daemon;
    else if (key == URL)
        models->daemon.url = value;
    else if (key == JSON)
        models->json = true;
    else if (key == 'h')
        argp_state_help(state, stdout, ARGP_HELP_STD_HELP);
    else if (key == ARGP_KEY_ARGS)
        parse_action(models, state);
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "say what to do: list, push, name, rollback or delete");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp command = {
    .options = options,
    .parser = parse_option,
    .args_doc = "list\npush [NAME=]GRAPH\nname NAME MODEL\nrollback NAME\ndelete MODEL",
    .doc =
        "Manage the models of a running daemon. MODEL is a name, an id, or an id's first 12 "
        "digits or more.\v"
        "push uploads a graph and the STEM.card.json beside it, and then points NAME to it. name "
        "points NAME to a model, and rollback points it to the one that it had before.",
    .children = (const struct argp_child[]){{.argp = &client_argp}, {0}},
};

int models_main(int argc, char **argv)
{
    struct models models = {.daemon.url = DEFAULT_URL};
    parse_command(&command, argc, argv, &models);
    models.client = client_new(&models.daemon);
    json_t *answer = models.action->run(&models);
    if (models.json && !json_is_null(answer))
        print_json(answer);
    else
        json_decref(answer);
    client_free(models.client);
    return 0;
}
