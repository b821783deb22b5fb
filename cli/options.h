/* The command line: one table of options, which feeds both parsing and help. */
#pragma once

#include <stdint.h>

#include "src/base/error.h"

/* Each option belongs to some of these groups, and each command takes some of them. */
enum pt_option_group {
    PT_OPTIONS_SAMPLING = 1 << 0,
    PT_OPTIONS_LIVE = 1 << 1,
    PT_OPTIONS_OUTPUT = 1 << 2,
    PT_OPTIONS_DERIVE = 1 << 3,
    PT_OPTIONS_TABLE = 1 << 4,
    PT_OPTIONS_FILTER = 1 << 5,
    PT_OPTIONS_REPORT = 1 << 6,
    PT_OPTIONS_DIFF = 1 << 7,
    PT_OPTIONS_PID = 1 << 8,
    PT_OPTIONS_DOCTOR = 1 << 9,
    PT_OPTIONS_ALWAYS = 1 << 10,
    PT_OPTIONS_COUNTING = 1 << 11,
    PT_OPTIONS_RECORD = 1 << 12,
    PT_OPTIONS_SOURCES = 1 << 13,
};

struct pt_percent {
    bool given;
    double value;
};

/* Strings point into argv. Lists are never NULL; a number is 0 when it was not given. */
struct pt_options {
    GArray *pids;             /* of uint32_t */
    GPtrArray *process_names; /* that -p gave beside the ids; its own */
    GArray *tids;
    bool whole_machine;
    const char *cgroup;
    int cpu_wide;      /* an enum pt_cpu_wide_mode */
    GPtrArray *events; /* each -e's text */
    uint64_t frequency;
    uint64_t period;
    uint64_t duration; /* in nanoseconds, as are from and to */
    uint64_t interval; /* likewise */
    uint64_t last;     /* likewise */
    uint64_t repeats;
    GPtrArray *formulas; /* each NAME=FORMULA */
    GPtrArray *agents;   /* each a name or a path */
    bool count_calls;
    bool data;
    bool branches;
    const char *engine;
    bool return_counts;
    bool batch;
    const char *output;
    const char *format;
    const char *metric;
    const char *thread;
    const char *function;
    uint64_t from;
    uint64_t to;
    uint64_t limit;
    bool per_thread;
    bool per_program;
    GPtrArray *source_paths; /* each OLD=NEW, and then a NULL */
    bool no_source;
    bool hide_glue;
    bool by_total;
    struct pt_percent fail_above;
    bool check_counters;
    bool help;
    bool version;

    char **operands; /* the files, or the command to launch; ends with NULL */
    int operand_count;
    const char *subcommand; /* "" for the live view */
    char **arguments;       /* all that follows it; ends with NULL */
};

struct pt_option {
    char letter; /* or 0 */
    const char *name;
    const char *value_name; /* NULL for a flag */
    unsigned groups;
    struct pt_error *(*parse)(const char *value, void *field);
    size_t field; /* offset in struct pt_options */
    const char *summary;
};

/* One with a NULL name ends it. */
extern const struct pt_option pt_option_table[];

/* As if none were given. The caller deinits them. */
void pt_options_init(struct pt_options *options);

/* Fills @options even when it fails; the caller deinits them. Where a command can be launched
 * the first operand ends the options, since the rest belongs to the launched command. */
struct pt_error *pt_options_parse(struct pt_options *options, unsigned groups, int argc,
                                  char **argv);
void pt_options_deinit(struct pt_options *options);

/* Splits an entry of .formulas. The caller frees the name; *formula points into @definition. */
char *pt_options_formula_name(const char *definition, const char **formula);
