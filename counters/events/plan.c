#include "counters/events/plan.h"

#include <errno.h>

#include "counters/events/counting_leaders.h"
#include "counters/events/formulas.h"
#include "counters/events/generic.h"
#include "counters/events/preset.h"
#include "counters/events/resolve.h"
#include "counters/events/sets.h"
#include "counters/events/topdown_set.h"
#include "counters/events/unknown.h"
#include "src/os/sysfs.h"

struct planner {
    const struct pt_machine *machine;
    struct pt_plan *plan;
    GPtrArray *items; /* of struct pt_list_item: all that was typed */
    bool has_leader;  /* the group being added already has a counter */
};

/* One entry of the list, cut where a set's or preset's members take the place of its name. */
struct request {
    const struct pt_list_item *item;
    const struct pt_spelling *spelling;
    const char *event;  /* the item with its group's modifiers */
    const char *suffix; /* the terms and modifiers in that */
};

static void G_GNUC_PRINTF(2, 3) add_note(struct planner *planner, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_ptr_array_add(planner->plan->notes, g_strdup_vprintf(format, args));
    va_end(args);
}

/* The first entry that was typed as @name. */
static const struct pt_list_item *find_item(const struct planner *planner, const char *name)
{
    for (size_t i = 0; planner->items && i < planner->items->len; i++) {
        const struct pt_list_item *item = planner->items->pdata[i];

        if (pt_same_name(item->text, name))
            return item;
    }
    return NULL;
}

static struct pt_error *named_twice(const char *name)
{
    return pt_error_as_usage(pt_error_advise(
        pt_error_create("event %s is named twice", name),
        "drop one, or give it a name of its own with a term, as in cycles/name=again/"));
}

static bool counts_on(const struct pt_counter *counter, const struct pt_pmu *core)
{
    for (size_t i = 0; i < counter->encodings->len; i++)
        if (pt_counter_encoding(counter, i)->cpus == core->cpus)
            return true;
    return false;
}

static void find_cores(struct planner *planner, struct pt_counter *counter)
{
    const GPtrArray *cores = planner->machine->cores;
    g_autoptr(GString) counted = g_string_new(NULL);

    for (size_t i = 0; i < cores->len; i++)
        if (counts_on(counter, cores->pdata[i]))
            g_string_append_printf(counted, "%s%s", counted->len ? "+" : "",
                                   ((struct pt_pmu *)cores->pdata[i])->name);
    for (size_t i = 0; counted->len && i < cores->len; i++) {
        if (counts_on(counter, cores->pdata[i]))
            continue;
        counter->cores = counter->cores ?: g_strdup(counted->str);
        add_note(planner, "%s is not counted on the cores of %s, so work done there is missed",
                 counter->name, ((struct pt_pmu *)cores->pdata[i])->name);
    }
}

/* Takes @counter over. */
static struct pt_error *add_counter(struct planner *planner, struct pt_counter *counter,
                                    const char *event, bool grouped)
{
    bool taken = pt_plan_find_counter(planner->plan, counter->name);

    counter->follows_leader = grouped && planner->has_leader;
    planner->has_leader = grouped;
    g_ptr_array_add(planner->plan->counters, counter);
    counter->event = g_strdup(event);
    counter->family = planner->machine->family;
    find_cores(planner, counter);
    return taken ? named_twice(counter->name) : NULL;
}

/* @item with its group's modifiers. */
static char *event_of(const struct pt_list_item *item)
{
    return g_strjoin(":", item->text, item->inherited, NULL);
}

/* Whether @event, which goes by @name, can stand for @wanted. A group's :D or :S is no obstacle. */
static bool can_stand_for(const char *name, const char *event, const char *wanted)
{
    return (pt_same_name(name, wanted) || pt_same_name(event, wanted)) &&
           pt_events_count_same_code(event, wanted);
}

/* The metric that already counts @wanted, or will once the rest of the list is added; or NULL. */
static const char *find_shared(const struct planner *planner, const char *wanted)
{
    for (size_t i = 0; i < planner->items->len; i++) {
        const struct pt_list_item *item = planner->items->pdata[i];
        g_autofree char *event = event_of(item);

        if (can_stand_for(item->text, event, wanted))
            return item->text;
    }
    for (size_t i = 0; i < planner->plan->counters->len; i++) {
        const struct pt_counter *counter = planner->plan->counters->pdata[i];

        if (can_stand_for(counter->event, counter->event, wanted))
            return counter->name;
    }
    return NULL;
}

/* @wanted is not shared, so it needs its name for a metric of its own. */
static struct pt_error *check_name_is_free(const struct planner *planner,
                                           const struct request *request, const char *wanted)
{
    const struct pt_list_item *item = find_item(planner, wanted);
    g_autofree char *event = item ? event_of(item) : NULL;

    if (!item)
        return NULL;
    return pt_error_as_usage(pt_error_advise(
        pt_error_create("%s needs %s, but that name is taken by %s", request->item->text, wanted,
                        event),
        "give both the same modifiers, or rename the event, as in instructions/name=mine/"));
}

/* Any number opens on Arm, and libpfm4 knows a core's events by its model alone. Only sysfs tells
 * which of them this core, or its hypervisor, really counts. */
static bool is_implemented(const struct pt_machine *machine, const struct pt_counter *counter,
                           const char *name)
{
    const struct perf_event_attr *attr = pt_counter_attr(counter);
    bool is_listed = false;

    if (machine->family != PT_CPU_ARM || attr->type == PERF_TYPE_HARDWARE ||
        !pt_machine_counts_in_core(machine, attr))
        return true;
    for (guint i = 0; !is_listed && i < machine->cores->len; i++) {
        const struct pt_pmu *core = machine->cores->pdata[i];
        g_autofree char *folder = g_build_filename(core->folder, "events", NULL);
        g_autofree char *path = pt_sysfs_find(folder, name);

        is_listed = path;
    }
    return is_listed;
}

/* NULL if this machine lacks @event. */
static struct pt_counter *try_resolve(const struct pt_machine *machine, const char *event)
{
    struct pt_counter *counter = NULL;

    pt_error_destroy(pt_resolve(machine, event, "", event, &counter));
    return counter;
}

/* Adds the first of @choices, parted by '|', that this machine has. *found tells if one was. */
static struct pt_error *add_member(struct planner *planner, const struct request *request,
                                   const char *choices, bool *found)
{
    g_auto(GStrv) names = g_strsplit(choices, "|", -1);

    *found = true;
    for (char **name = names; *name; name++) {
        char *renamed = strchr(*name, '=');
        const char *source = renamed ? renamed + 1 : *name;
        g_autofree char *event =
            g_strdup_printf("%.*s%s", (int)strcspn(*name, "="), *name, request->suffix);
        struct pt_counter *counter = NULL;

        if (find_shared(planner, event))
            return NULL;
        g_autoptr(pt_counter) bare = try_resolve(planner->machine, source);
        if (!bare || !is_implemented(planner->machine, bare, source))
            continue;

        struct pt_error *error =
            check_name_is_free(planner, request, event)
                ?: pt_resolve(planner->machine, source, request->suffix, event, &counter);
        if (error)
            return error;
        counter->optional = true;
        return add_counter(planner, counter, event, request->item->grouped);
    }
    *found = false;
    return NULL;
}

static struct pt_error *add_set(struct planner *planner, const struct request *request,
                                const struct pt_set *set)
{
    g_autoptr(GString) missing = g_string_new(NULL);
    bool any = false, found;

    for (const char *const *member = pt_set_members(set, planner->machine); *member; member++) {
        struct pt_error *error = add_member(planner, request, *member, &found);
        const char *last_choice = strrchr(*member, '|') ? strrchr(*member, '|') + 1 : *member;

        if (error)
            return error;
        any |= found;
        if (!found)
            g_string_append_printf(missing, "%s%.*s", missing->len ? ", " : "",
                                   (int)strcspn(last_choice, "="), last_choice);
    }
    if (!any) {
        g_autofree char *what = g_strdup_printf("of the set %s", set->name);

        return planner->machine->cores->len ? pt_cpu_lacks(what) : pt_no_pmu(set->name);
    }
    if (missing->len)
        add_note(planner, "the set %s goes without %s, which this machine cannot count", set->name,
                 missing->str);
    return add_member(planner, request, "instructions", &found);
}

/* Has the quoted operand @name go by @metric in each of @formulas. */
static void rename_operand(GPtrArray *formulas, const char *name, const char *metric)
{
    g_autofree char *before = g_strdup_printf("\"%s\"", name);
    g_autofree char *after = g_strdup_printf("\"%s\"", metric);

    for (guint i = 0; i < formulas->len; i++)
        pt_formula_replace(formulas->pdata[i], before, after);
}

static struct pt_error *add_topdown_member(struct planner *planner, const struct request *request,
                                           const struct pt_topdown_member *member,
                                           GPtrArray *formulas)
{
    g_autofree char *event = g_strconcat(member->name, request->suffix, NULL);
    const char *shared = find_shared(planner, event);
    struct pt_counter *counter = NULL;

    planner->has_leader &= !member->leads;
    rename_operand(formulas, member->name, shared ?: event);
    if (shared)
        return NULL;

    struct pt_error *error =
        check_name_is_free(planner, request, event)
            ?: pt_resolve(planner->machine, member->event, request->suffix, event, &counter);
    if (error || !counter)
        return error ?: pt_cpu_lacks(member->event);
    for (guint i = 0; member->big_core_code && i < counter->encodings->len; i++) {
        struct perf_event_attr *attr = &pt_counter_encoding(counter, i)->attr;

        if (pt_attr_is_slots_metric(planner->machine, attr))
            attr->config = member->big_core_code;
    }
    counter->optional = true;
    counter->of_topdown = !counter->tracks_time;
    counter->may_stay_zero = member->may_stay_zero;
    return add_counter(planner, counter, event, true);
}

static bool has_formula(const struct pt_plan *plan, const char *name)
{
    for (guint i = 0; i < plan->formulas->len; i++)
        if (pt_same_name(((struct pt_planned_formula *)plan->formulas->pdata[i])->name, name))
            return true;
    return false;
}

static struct pt_error *add_topdown(struct planner *planner, const struct request *request)
{
    g_auto(pt_topdown_set) set = {0};
    struct pt_error *error =
        pt_topdown_set_choose(planner->machine, pt_spelling_has(request->spelling, "S"), &set);

    for (guint i = 0; !error && i < set.members->len; i++)
        error = add_topdown_member(planner, request,
                                   &g_array_index(set.members, struct pt_topdown_member, i),
                                   set.formulas);
    while (!error && set.formulas->len) {
        struct pt_planned_formula *share = g_ptr_array_steal_index(set.formulas, 0);

        /* As in topdown:u,topdown:k. */
        if (has_formula(planner->plan, share->name)) {
            g_autofree char *plain = share->name;

            share->name = g_strconcat(plain, *request->suffix ? request->suffix : ":all", NULL);
            rename_operand(set.formulas, plain, share->name);
        }
        g_ptr_array_add(planner->plan->formulas, share);
    }
    if (set.note)
        add_note(planner, "%s", set.note);
    return error;
}

/* Adds the event behind a preset as the metric @name, or as itself if that is NULL. */
static struct pt_error *add_preset_event(struct planner *planner, const struct request *request,
                                         const char *native, const char *name)
{
    g_autofree char *event = g_strconcat(native, request->suffix, NULL);
    struct pt_counter *counter = NULL;
    struct pt_error *error =
        pt_resolve(planner->machine, native, request->suffix, name ?: event, &counter);

    if (error || !counter)
        return error ?: pt_cpu_lacks(request->item->text);
    counter->tracks_time |= pt_event_counts_cycles(request->event) ||
                            pt_same_name(request->spelling->base, "PAPI_REF_CYC");
    return add_counter(planner, counter, name ? request->event : event, request->item->grouped);
}

static struct pt_error *add_derived_preset(struct planner *planner, const struct request *request,
                                           const struct pt_preset *preset)
{
    g_auto(GStrv) operands = g_new0(char *, g_strv_length(preset->events) + 1);

    for (char **term = request->spelling->terms; term && *term; term++)
        if (pt_term_value(*term, "name"))
            return pt_error_as_usage(pt_error_create(
                "%s is computed from several events, and takes no name=", request->spelling->base));

    for (size_t i = 0; preset->events[i]; i++) {
        g_autofree char *event = g_strconcat(preset->events[i], request->suffix, NULL);
        const char *shared = find_shared(planner, event);
        struct pt_error *error =
            shared ? NULL : check_name_is_free(planner, request, event) ?: add_preset_event(planner, request, preset->events[i], NULL);

        if (error)
            return error;
        operands[i] = g_strdup(shared ?: event);
    }

    char *formula = pt_preset_formula(preset->postfix, operands);
    if (!formula)
        return pt_error_advise(
            pt_error_create("%s cannot be computed from counts alone", request->item->text),
            "sample its events, such as %s, and use --derive", preset->events[0]);
    g_ptr_array_add(planner->plan->formulas,
                    pt_formula_create(g_strdup(request->item->text), formula, PT_UNIT_COUNT));
    return NULL;
}

static struct pt_error *add_preset(struct planner *planner, const struct request *request,
                                   const struct pt_preset *preset)
{
    if (preset->postfix)
        return add_derived_preset(planner, request, preset);
    if (preset->why_generic)
        add_note(planner, "%s: %s counts the kernel's generic event %s", preset->why_generic,
                 request->spelling->base, preset->events[0]);
    return add_preset_event(planner, request, preset->events[0], request->item->text);
}

static struct pt_error *add_matches(struct planner *planner, const struct request *request,
                                    const GPtrArray *names)
{
    struct pt_error *error = NULL;
    bool found;

    if (names->len > PT_MAX_EVENTS)
        return pt_error_as_usage(pt_error_create("%s matches %u tracepoints, more than %d",
                                                 request->item->text, names->len, PT_MAX_EVENTS));
    for (size_t i = 0; !error && i < names->len; i++) {
        error = add_member(planner, request, names->pdata[i], &found);
        if (!error && !found)
            error = pt_error_advise(
                pt_error_create("cannot read tracepoint %s", (char *)names->pdata[i]),
                "run as root");
    }
    return error;
}

static struct pt_error *add_request(struct planner *planner, const struct request *request)
{
    const struct pt_set *set = pt_set_find(request->spelling->base);
    g_auto(pt_preset) preset = {0};
    struct pt_counter *counter = NULL;

    if (set)
        return g_str_equal(set->name, PT_TOPDOWN_SET) ? add_topdown(planner, request)
                                                      : add_set(planner, request, set);

    g_autoptr(GPtrArray) matches = pt_tracepoint_expand(planner->machine, request->spelling->base);
    if (matches->len)
        return add_matches(planner, request, matches);

    struct pt_error *error = pt_preset_find(planner->machine, request->spelling->base, &preset);
    if (error || preset.events)
        return error ?: add_preset(planner, request, &preset);

    const char *text = request->item->text;
    error = pt_resolve(planner->machine, text, request->event + strlen(text), text, &counter);
    if (error || !counter)
        return error ?: pt_unknown_event(planner->machine, request->spelling);

    const char *meaning = pt_generic_true_meaning(planner->machine, pt_counter_attr(counter));
    if (meaning)
        add_note(planner, "on this CPU, %s counts %s", counter->name, meaning);
    return add_counter(planner, counter, request->event, request->item->grouped);
}

static struct pt_error *add_item(struct planner *planner, const struct pt_list_item *item)
{
    g_autofree char *event = event_of(item);
    g_auto(pt_spelling) spelling = {0};

    if (find_item(planner, item->text) != item)
        return named_twice(item->text);
    if (!item->follows_leader)
        planner->has_leader = false;

    struct pt_error *error = pt_spelling_parse(event, &spelling);
    return error
               ?: add_request(planner, &(struct request){item, &spelling, event,
                                                         event + strlen(spelling.base)});
}

static struct pt_error *add_list(struct planner *planner, const char *list)
{
    struct pt_error *error = pt_list_split(list, &planner->items);

    for (size_t i = 0; !error && i < planner->items->len; i++) {
        const struct pt_list_item *item = planner->items->pdata[i];

        error = add_item(planner, item);
        if (error && !error->usage && planner->machine->counting)
            pt_plan_refuse(planner->plan, item->text, g_steal_pointer(&error));
    }
    return error;
}

/* 0 if cycles can be sampled on every kind of core, or else an errno. */
static int try_cycles(const struct pt_machine *machine, const struct pt_counter *cycles)
{
    if (!cycles || cycles->encodings->len < machine->cores->len)
        return ENOENT;
    return machine->try_overflow(pt_counter_encoding(cycles, 0));
}

static struct pt_error *add_default(struct planner *planner)
{
    const struct pt_machine *machine = planner->machine;
    g_autoptr(pt_counter) cycles = try_resolve(machine, "cycles");
    int refusal = try_cycles(machine, cycles);

    if (refusal) {
        /* Without the privilege to ask, nothing is known; the sampler will say what is wrong. */
        if (refusal != EACCES && refusal != EPERM && refusal != ENOSYS)
            add_note(planner, "%s: sampling cpu-clock instead of cycles",
                     refusal == ENOENT ? "no hardware counters (PMU) here"
                                       : "the hardware counters (PMU) here cannot sample");
        return add_list(planner, "cpu-clock");
    }

    /* No group, since one needs its counters all at once, and others may hold some. */
    struct pt_error *error = add_counter(planner, g_steal_pointer(&cycles), "cycles", false);
    struct pt_counter *instructions = error ? NULL : try_resolve(machine, "instructions");
    if (!instructions) {
        add_note(planner, "this CPU does not count instructions, so there is no ipc");
        return error;
    }
    instructions->optional = true;
    return add_counter(planner, instructions, "instructions", false);
}

#define SOFTWARE_COUNTS "task-clock,context-switches,cpu-migrations,page-faults"

static struct pt_error *add_default_counts(struct planner *planner)
{
    g_autoptr(pt_counter) cycles = try_resolve(planner->machine, "cycles");

    if (cycles)
        return add_list(planner, SOFTWARE_COUNTS ",cycles,instructions,branch");
    add_note(planner, "no hardware counters (PMU) here, so no cycles, instructions or branches");
    return add_list(planner, SOFTWARE_COUNTS);
}

static void destroy_refusal(void *data)
{
    struct pt_refused_event *refused = data;

    g_free(refused->name);
    pt_error_destroy(refused->error);
    g_free(refused);
}

void pt_plan_refuse(struct pt_plan *plan, const char *name, struct pt_error *error)
{
    struct pt_refused_event refused = {g_strdup(name), error};

    g_ptr_array_add(plan->refused, g_memdup2(&refused, sizeof refused));
}

static void add_built_in_formulas(struct planner *planner)
{
    g_autoptr(GPtrArray) formulas = pt_formulas_for_counters(planner->plan->counters);

    while (formulas->len) {
        struct pt_planned_formula *formula = g_ptr_array_steal_index(formulas, 0);

        if (pt_plan_find_counter(planner->plan, formula->name) ||
            has_formula(planner->plan, formula->name))
            pt_formula_destroy(formula);
        else
            g_ptr_array_add(planner->plan->formulas, formula);
    }
}

struct pt_error *pt_plan_create_for(const struct pt_machine *machine, const char *events,
                                    struct pt_plan **plan)
{
    g_autoptr(pt_plan) draft = g_new0(struct pt_plan, 1);
    struct planner planner = {.machine = machine, .plan = draft};

    draft->counters = g_ptr_array_new_with_free_func((GDestroyNotify)pt_counter_destroy);
    draft->formulas = g_ptr_array_new_with_free_func(pt_formula_destroy);
    draft->notes = g_ptr_array_new_with_free_func(g_free);
    draft->refused = g_ptr_array_new_with_free_func(destroy_refusal);

    struct pt_error *error = events              ? add_list(&planner, events)
                             : machine->counting ? add_default_counts(&planner)
                                                 : add_default(&planner);
    g_clear_pointer(&planner.items, g_ptr_array_unref);
    error = error ?: pt_plan_mark_counting_leaders(machine, draft);
    if (error)
        return error;
    add_built_in_formulas(&planner);
    *plan = g_steal_pointer(&draft);
    return NULL;
}

struct pt_error *pt_plan_create(const char *events, struct pt_plan **plan)
{
    g_autoptr(pt_machine) machine = pt_machine_create("/sys");

    return pt_plan_create_for(machine, events, plan);
}

struct pt_error *pt_plan_create_for_counting(const char *events, struct pt_plan **plan)
{
    g_autoptr(pt_machine) machine = pt_machine_create("/sys");

    machine->counting = true;
    return pt_plan_create_for(machine, events, plan);
}

void pt_plan_append(struct pt_plan *plan, struct pt_plan *added, uint64_t frequency)
{
    while (added->counters->len) {
        struct pt_counter *counter = g_ptr_array_steal_index(added->counters, 0);

        if (!counter->period && !counter->frequency)
            counter->frequency = frequency;
        g_ptr_array_add(plan->counters, counter);
    }
    while (added->notes->len)
        g_ptr_array_add(plan->notes, g_ptr_array_steal_index(added->notes, 0));
}

void pt_plan_destroy(struct pt_plan *plan)
{
    if (!plan)
        return;
    g_ptr_array_unref(plan->counters);
    g_ptr_array_unref(plan->formulas);
    g_ptr_array_unref(plan->notes);
    g_ptr_array_unref(plan->refused);
    g_free(plan);
}
