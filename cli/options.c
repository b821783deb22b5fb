#include "cli/options.h"

#include <getopt.h>
#include <stddef.h>

#include "counters/events/plan.h"
#include "counters/perf/sampler.h"
#include "src/base/clock.h"

#define MAX_SECONDS 1e9
#define FIRST_LONG_ONLY 256

static struct pt_error *set_flag(const char *value, void *field)
{
    *(bool *)field = true;
    return NULL;
}

static struct pt_error *set_text(const char *value, void *field)
{
    *(const char **)field = value;
    return *value ? NULL : pt_error_create("must not be empty");
}

static struct pt_error *add_text(const char *value, void *field)
{
    g_ptr_array_add(*(GPtrArray **)field, (char *)value);
    return NULL;
}

static struct pt_error *set_number(const char *value, void *field)
{
    if (g_ascii_string_to_unsigned(value, 10, 1, INT64_MAX, field, NULL))
        return NULL;
    return pt_error_create("takes a whole number above 0, not '%s'", value);
}

static struct pt_error *set_moment(const char *value, void *field)
{
    char *end;
    double seconds = g_ascii_strtod(value, &end);

    if (end == value || (*end && strcmp(end, "s") != 0) ||
        !(seconds >= 0 && seconds <= MAX_SECONDS))
        return pt_error_create("takes seconds, such as 10 or 0.5, not '%s'", value);
    *(uint64_t *)field = (uint64_t)(seconds * PT_SECOND);
    return NULL;
}

static struct pt_error *set_percent(const char *value, void *field)
{
    char *end;
    double percent = g_ascii_strtod(value, &end);

    if (end == value || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent <= G_MAXFLOAT))
        return pt_error_create("takes a percentage, such as 5 or 0.5, not '%s'", value);
    *(struct pt_percent *)field = (struct pt_percent){true, percent};
    return NULL;
}

static struct pt_error *set_length(const char *value, void *field)
{
    struct pt_error *error = set_moment(value, field);

    return error || *(uint64_t *)field ? error : pt_error_create("must be above 0 seconds");
}

static struct pt_error *set_cpu_wide(const char *value, void *field)
{
    static const char *const names[] = {[PT_CPU_WIDE_AUTO] = "auto",
                                        [PT_CPU_WIDE_ALWAYS] = "always",
                                        [PT_CPU_WIDE_NEVER] = "never"};

    for (int mode = 0; mode < (int)G_N_ELEMENTS(names); mode++) {
        if (g_str_equal(value, names[mode])) {
            *(int *)field = mode;
            return NULL;
        }
    }
    return pt_error_create("takes auto, always or never, not '%s'", value);
}

/* Spaces and newlines separate too, so that the output of pidof and pgrep can be pasted. */
static struct pt_error *add_ids(const char *value, void *field)
{
    g_auto(GStrv) words = g_strsplit_set(value, ", \t\r\n", -1);
    GArray *ids = *(GArray **)field;
    uint32_t before = ids->len;

    for (char **word = words; *word; word++) {
        guint64 number;

        if (!**word)
            continue;
        if (!g_ascii_string_to_unsigned(*word, 10, 1, INT32_MAX, &number, NULL)) {
            return pt_error_advise(
                pt_error_create("takes numeric ids, not '%s'", *word),
                "find a program's id with pgrep, or run prof-top alone to choose");
        }
        g_array_append_vals(ids, &(uint32_t){number}, 1);
    }
    return ids->len > before ? NULL : pt_error_create("needs an id, and got none");
}

/* Names may have spaces in them, so only commas separate those. */
static struct pt_error *add_processes(const char *value, void *field)
{
    struct pt_options *options = (void *)((char *)field - offsetof(struct pt_options, pids));
    g_auto(GStrv) parts = g_strsplit(value, ",", -1);
    guint before = options->pids->len + options->process_names->len;
    struct pt_error *error = NULL;

    for (char **part = parts; !error && *part; part++) {
        if (g_strstrip(*part)[strspn(*part, "0123456789+- \t\r\n")])
            g_ptr_array_add(options->process_names, g_strdup(*part));
        else if (**part)
            error = add_ids(*part, field);
    }
    if (!error && options->pids->len + options->process_names->len == before)
        error = pt_error_create("needs an id or a name, and got none");
    return error;
}

static struct pt_error *add_source_path(const char *value, void *field)
{
    const char *equals = strchr(value, '=');

    if (!equals || !equals[1])
        return pt_error_create("takes OLD=NEW, such as /build/app=$HOME/app, not '%s'", value);
    /* A script with Windows' line ends leaves a carriage return there. */
    if (!g_file_test(equals + 1, G_FILE_TEST_EXISTS) &&
        !g_file_test(g_strchomp((char *)equals + 1), G_FILE_TEST_EXISTS))
        return pt_error_advise(pt_error_create("names '%s', which does not exist", equals + 1),
                               "give the folder that has the sources here after the =; a shell "
                               "expands no ~ there, so write $HOME");
    return add_text(value, field);
}

static struct pt_error *add_formula(const char *value, void *field)
{
    const char *formula;
    g_autofree char *name = strchr(value, '=') ? pt_options_formula_name(value, &formula) : NULL;

    if (!name || !*name)
        return pt_error_create("takes NAME=FORMULA, such as cpi=cycles/instructions, not '%s'",
                               value);
    return add_text(g_strchomp((char *)value), field);
}

char *pt_options_formula_name(const char *definition, const char **formula)
{
    *formula = strchr(definition, '=') + 1;
    return g_strstrip(g_strndup(definition, *formula - 1 - definition));
}

#define MEASURING (PT_OPTIONS_SAMPLING | PT_OPTIONS_COUNTING)
#define PRINTING (PT_OPTIONS_REPORT | PT_OPTIONS_COUNTING)
#define AT(field) offsetof(struct pt_options, field)

const struct pt_option pt_option_table[] = {
    {'p', "pid", "PID|NAME[,...]", PT_OPTIONS_PID, add_processes, AT(pids),
     "these processes, with their threads and children"},
    {'t', "tid", "TID[,TID...]", MEASURING, add_ids, AT(tids), "these threads alone"},
    {'a', "all", NULL, MEASURING, set_flag, AT(whole_machine), "the whole machine"},
    {0, "cgroup", "PATH|UNIT", MEASURING, set_text, AT(cgroup),
     "a container or a service, with what joins it later"},
    {'e', "event", "EVENT[,EVENT...]", MEASURING, add_text, AT(events),
     "what to measure; see 'prof-top list'"},
    {'F', "frequency", "HZ", PT_OPTIONS_SAMPLING, set_number, AT(frequency),
     "samples a second, per event and thread (" G_STRINGIFY(PT_DEFAULT_FREQUENCY) ")"},
    {'c', "period", "EVENTS", PT_OPTIONS_SAMPLING, set_number, AT(period),
     "events per sample, instead of a rate"},
    {'d', "duration", "SECONDS", MEASURING, set_length, AT(duration), "stop after this long"},
    {'I', "interval", "SECONDS", PT_OPTIONS_COUNTING, set_length, AT(interval),
     "also print the counts of each interval"},
    {'r', "repeat", "RUNS", PT_OPTIONS_COUNTING, set_number, AT(repeats),
     "run the command this often; give mean and spread"},
    {0, "data", NULL, PT_OPTIONS_SAMPLING, set_flag, AT(data),
     "also note which data each sample touched"},
    {0, "branches", NULL, PT_OPTIONS_SAMPLING, set_flag, AT(branches),
     "also take the CPU's branch records"},
    {0, "agent", "NAME|PATH", PT_OPTIONS_SAMPLING, add_text, AT(agents),
     "load an agent's part into a command, or an agent of your own"},
    {0, "count-calls", NULL, PT_OPTIONS_SAMPLING, set_flag, AT(count_calls),
     "count calls exactly, where the runtime can; slows it down"},
    {0, "engine", "kernel|signal", PT_OPTIONS_SAMPLING, set_text, AT(engine),
     "sample a command from outside, or from within"},
    {0, "cpu-wide", "auto|always|never", PT_OPTIONS_SAMPLING, set_cpu_wide, AT(cpu_wide),
     "as root, sample with one event for each CPU"},
    {0, "return-counts", NULL, PT_OPTIONS_SAMPLING, set_flag, AT(return_counts),
     "count returns and time calls, with the signal engine"},
    {'o', "output", "FILE", PT_OPTIONS_OUTPUT, set_text, AT(output), "write to this file"},
    {0, "last", "SECONDS", PT_OPTIONS_RECORD, set_length, AT(last),
     "keep only this much; save it on SIGUSR2 and at the end"},
    {0, "derive", "NAME=FORMULA", PT_OPTIONS_DERIVE, add_formula, AT(formulas),
     "a metric of your own"},
    {0, "batch", NULL, PT_OPTIONS_LIVE, set_flag, AT(batch), "print a plain table every second"},
    {0, "format", "NAME", PRINTING | PT_OPTIONS_DIFF, set_text, AT(format),
     "one of those below (flat)"},
    {0, "metric", "NAME", PT_OPTIONS_TABLE, set_text, AT(metric),
     "the metric to rank by (the first event)"},
    {0, "limit", "ROWS", PT_OPTIONS_TABLE, set_number, AT(limit), "at most this many rows a table"},
    {0, "thread", "TID|NAME", PT_OPTIONS_FILTER, set_text, AT(thread), "only these threads"},
    {0, "from", "SECONDS", PT_OPTIONS_FILTER, set_moment, AT(from),
     "leave out what came earlier in the recording"},
    {0, "to", "SECONDS", PT_OPTIONS_FILTER, set_length, AT(to), "leave out what came later"},
    {0, "hide-glue", NULL, PT_OPTIONS_FILTER, set_flag, AT(hide_glue),
     "leave out an interpreter's, JVM's or V8's frames"},
    {0, "per-thread", NULL, PRINTING, set_flag, AT(per_thread), "split by thread"},
    {0, "no-source", NULL, PT_OPTIONS_REPORT, set_flag, AT(no_source),
     "keep source code out of an HTML page"},
    {0, "per-program", NULL, PT_OPTIONS_REPORT, set_flag, AT(per_program),
     "split by program, and list its processes and threads"},
    {0, "source-path", "OLD=NEW", PT_OPTIONS_SOURCES, add_source_path, AT(source_paths),
     "read the sources that were built in OLD from NEW"},
    {0, "function", "NAME", PT_OPTIONS_REPORT, set_text, AT(function), "narrow to this function"},
    {0, "total", NULL, PT_OPTIONS_DIFF, set_flag, AT(by_total),
     "compare functions with their callees"},
    {0, "fail-above", "PERCENT", PT_OPTIONS_DIFF, set_percent, AT(fail_above),
     "exit with 3 if the total grew by more, and not by noise"},
    {0, "check-counters", NULL, PT_OPTIONS_DOCTOR, set_flag, AT(check_counters),
     "test the hardware counters on workloads with known answers"},
    {'h', "help", NULL, PT_OPTIONS_ALWAYS, set_flag, AT(help), "show this help"},
    {'V', "version", NULL, PT_OPTIONS_ALWAYS, set_flag, AT(version), "show the version"},
    {0},
};

#define OPTION_COUNT (G_N_ELEMENTS(pt_option_table) - 1)

static int code_of(const struct pt_option *option)
{
    return option->letter ?: FIRST_LONG_ONLY + (int)(option - pt_option_table);
}

static const struct pt_option *option_with_code(int code)
{
    for (const struct pt_option *option = pt_option_table; option->name; option++) {
        if (code_of(option) == code)
            return option;
    }
    return NULL;
}

/* Puts the option's name in front of @error's cause. */
static struct pt_error *blame(const struct pt_option *option, struct pt_error *error)
{
    g_autofree char *problem = error->cause;

    error->cause = option->letter
                       ? g_strdup_printf("-%c (--%s) %s", option->letter, option->name, problem)
                       : g_strdup_printf("--%s %s", option->name, problem);
    return error;
}

static struct pt_error *apply(struct pt_options *options, unsigned groups, int code, char **argv)
{
    bool mistaken = code == '?' || code == ':';
    const struct pt_option *option = option_with_code(mistaken ? optopt : code);
    struct pt_error *error;

    if (!option && optopt)
        return pt_error_create("unknown option '-%c'", optopt);
    if (!option)
        return pt_error_create("unknown or ambiguous option '%s'", argv[optind - 1]);
    if (!(option->groups & (groups | PT_OPTIONS_ALWAYS)))
        error = pt_error_create("does not apply to this command");
    else if (code == ':')
        error = pt_error_create("needs a value: %s", option->value_name);
    else if (code == '?')
        error = pt_error_create("takes no value");
    else
        error = option->parse(optarg, (char *)options + option->field);
    return error ? blame(option, error) : NULL;
}

void pt_options_init(struct pt_options *options)
{
    *options = (struct pt_options){.pids = g_array_new(false, false, sizeof(uint32_t)),
                                   .tids = g_array_new(false, false, sizeof(uint32_t)),
                                   .events = g_ptr_array_new_null_terminated(1, NULL, true),
                                   .agents = g_ptr_array_new(),
                                   .process_names = g_ptr_array_new_with_free_func(g_free),
                                   .source_paths = g_ptr_array_new_null_terminated(1, NULL, true),
                                   .formulas = g_ptr_array_new()};
}

struct pt_error *pt_options_parse(struct pt_options *options, unsigned groups, int argc,
                                  char **argv)
{
    g_autoptr(GString) letters = g_string_new(groups & MEASURING ? "+:" : ":");
    struct option names[OPTION_COUNT + 1] = {0};

    pt_options_init(options);
    for (size_t i = 0; i < OPTION_COUNT; i++) {
        const struct pt_option *option = &pt_option_table[i];

        names[i] = (struct option){option->name, option->value_name != NULL, NULL, code_of(option)};
        if (option->letter)
            g_string_append_printf(letters, "%c%s", option->letter, option->value_name ? ":" : "");
    }
    for (int code; (code = getopt_long(argc, argv, letters->str, names, NULL)) != -1;) {
        struct pt_error *error = apply(options, groups, code, argv);

        if (error)
            return pt_error_as_usage(error);
    }
    options->operands = argv + optind;
    options->operand_count = argc - optind;
    return NULL;
}

void pt_options_deinit(struct pt_options *options)
{
    g_array_unref(options->pids);
    g_array_unref(options->tids);
    g_ptr_array_unref(options->events);
    g_ptr_array_unref(options->formulas);
    g_ptr_array_unref(options->agents);
    g_ptr_array_unref(options->process_names);
    g_ptr_array_unref(options->source_paths);
}
