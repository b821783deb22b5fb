/* The vendors' own event names, through libpfm4. */
#include "counters/events/attr.h"
#include "counters/events/family.h"

/* After the kernel's header, so that it does not bring its own copy of that. */
#include <perfmon/pfmlib_perf_event.h>
#include <pthread.h>

#define INTERFACE PFM_OS_PERF_EVENT_EXT
#define TOPDOWN_EVENT_CODE 0xa4

/* It is never terminated: PAPI shares its state. */
static void start_library(void)
{
    pfm_initialize();
}

static void need_library(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, start_library);
}

/* Steps info->pmu on to the next model of hardware PMU, present or not. Start from zeroes. */
static bool next_model(pfm_pmu_info_t *info)
{
    for (int model = info->pmu + 1; model < PFM_PMU_MAX; model++) {
        *info = (pfm_pmu_info_t){.size = sizeof *info};
        if (pfm_get_pmu_info(model, info) == PFM_SUCCESS && info->type != PFM_PMU_TYPE_OS_GENERIC)
            return true;
    }
    return false;
}

static int encode_name(const char *name, struct perf_event_attr *attr)
{
    g_autofree char *full_name = NULL;
    pfm_perf_encode_arg_t argument = {.attr = attr, .fstr = &full_name, .size = sizeof argument};

    *attr = (struct perf_event_attr){.size = sizeof *attr}; /* or config2 is left out */
    int status = pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, INTERFACE, &argument);

    /* libpfm4 4.13 drops the event's code from these, which then count something else. */
    if (status == PFM_SUCCESS && g_pattern_match_simple("*::TOPDOWN:*_SLOTS:*", full_name))
        attr->config |= TOPDOWN_EVENT_CODE;
    return status;
}

/* libpfm4 has letters of its own, such as :i, :e and the mask :S, so it gets as much of the name as
 * it accepts, and *taken becomes that length. It would mistake :H, the host, for the hypervisor. */
static int encode_spelling(const char *prefix, const struct pt_spelling *spelling,
                           struct perf_event_attr *attr, size_t *taken)
{
    size_t base = strlen(spelling->base);
    g_autofree char *name = g_strconcat(prefix, spelling->head, NULL);
    char *head = name + strlen(prefix);

    for (;; *strrchr(head, ':') = '\0') {
        int status = strchr(head + base, 'H') ? PFM_ERR_ATTR : encode_name(name, attr);

        *taken = strlen(head);
        if (status == PFM_SUCCESS || *taken == base)
            return status;
    }
}

/* To libpfm4 these ask for edge detection and inversion, so they are not perf's too. */
static void drop_taken_letters(struct pt_spelling *spelling, size_t taken)
{
    for (size_t at = strlen(spelling->base); at < taken; at++) {
        char *letter = strchr("eI", spelling->head[at])
                           ? strchr(spelling->modifiers, spelling->head[at])
                           : NULL;

        if (letter)
            *letter = ' ';
    }
}

static void add_encoding(const struct pt_machine *machine, struct perf_event_attr *attr,
                         struct pt_counter *counter)
{
    for (size_t i = 0; i < counter->encodings->len; i++)
        if (pt_counter_encoding(counter, i)->attr.type == attr->type)
            return;

    counter->frequency = attr->freq ? attr->sample_freq : 0;
    counter->period = attr->freq ? 0 : attr->sample_period;
    counter->levels_named = attr->exclude_user || attr->exclude_kernel;
    counter->precision_named = attr->precise_ip;
    attr->freq = false;
    attr->sample_period = 0;
    pt_counter_add_encoding(counter, attr, pt_machine_find_pmu(machine, attr->type));
}

static void add_on_cores(const struct pt_machine *machine, const struct pt_spelling *spelling,
                         struct pt_counter *counter)
{
    for (pfm_pmu_info_t model = {0}; next_model(&model);) {
        g_autofree char *prefix = g_strconcat(model.name, "::", NULL);
        struct perf_event_attr attr;

        if (model.is_present && model.type == PFM_PMU_TYPE_CORE &&
            encode_spelling(prefix, spelling, &attr, &(size_t){0}) == PFM_SUCCESS)
            add_encoding(machine, &attr, counter);
    }
}

/* The event's name alone: without the model before it, or the masks after it. */
static char *event_of(const char *name)
{
    const char *start = strstr(name, "::") ? strstr(name, "::") + 2 : name;

    return g_strndup(start, strcspn(start, ":."));
}

static struct pt_error *encode(const struct pt_machine *machine, struct pt_spelling *spelling,
                               struct pt_counter *counter)
{
    g_autofree char *event = event_of(spelling->base);
    struct perf_event_attr attr;
    size_t taken;

    need_library();
    int status = encode_spelling("", spelling, &attr, &taken);
    if (status == PFM_ERR_NOTFOUND || status == PFM_ERR_NOINIT || !*event)
        return NULL;
    if (status != PFM_SUCCESS)
        return pt_error_as_usage(pt_error_advise(
            pt_error_create("libpfm4 cannot encode %s: %s", spelling->head, pfm_strerror(status)),
            "see its forms with: prof-top list %s", event));

    if (pt_machine_is_hybrid(machine))
        add_on_cores(machine, spelling, counter);
    if (!counter->encodings->len)
        add_encoding(machine, &attr, counter);
    drop_taken_letters(spelling, taken);
    if (pt_attr_is_clock(&attr)) {
        counter->unit = PT_UNIT_NANOSECONDS;
        counter->tracks_time = true;
    }
    /* Intel's loads and stores, when sampled precisely. Without an address the field reads 0. */
    counter->gives_data_address =
        pt_name_starts(event, "MEM_") && pt_native_is_precise((uint16_t)attr.config);
    return NULL;
}

static bool describe_event(int index, pfm_event_info_t *event)
{
    *event = (pfm_event_info_t){.size = sizeof *event};
    return index >= 0 && pfm_get_event_info(index, INTERFACE, event) == PFM_SUCCESS;
}

bool pt_native_exists(const char *name)
{
    g_autofree char *wanted = event_of(name);
    pfm_event_info_t event;

    need_library();
    for (pfm_pmu_info_t model = {0}; next_model(&model);)
        for (int i = model.first_event; describe_event(i, &event); i = pfm_get_event_next(i))
            if (pt_same_name(event.name, wanted))
                return true;
    return false;
}

static bool describe_mask(const pfm_event_info_t *event, int index, pfm_event_attr_info_t *mask)
{
    *mask = (pfm_event_attr_info_t){.size = sizeof *mask};
    return pfm_get_event_attr_info(event->idx, index, INTERFACE, mask) == PFM_SUCCESS &&
           mask->type == PFM_ATTR_UMASK;
}

static bool encodes_to(const pfm_pmu_info_t *model, const char *event, const char *mask,
                       uint16_t code)
{
    g_autofree char *name = g_strconcat(model->name, "::", event, mask ? ":" : NULL, mask, NULL);
    struct perf_event_attr attr;

    return encode_name(name, &attr) == PFM_SUCCESS && (uint16_t)attr.config == code;
}

/* An event is called precise if any of its masks is. */
static bool has_precise_form(const pfm_pmu_info_t *model, const pfm_event_info_t *event,
                             uint16_t code)
{
    pfm_event_attr_info_t mask;
    bool has_masks = false;

    for (int i = 0; i < event->nattrs; i++) {
        if (!describe_mask(event, i, &mask))
            continue;
        if (mask.is_precise && encodes_to(model, event->name, mask.name, code))
            return true;
        has_masks = true;
    }
    return !has_masks && encodes_to(model, event->name, NULL, code);
}

bool pt_native_is_precise(uint16_t code)
{
    pfm_event_info_t event;

    need_library();
    for (pfm_pmu_info_t model = {0}; next_model(&model);) {
        if (!model.is_present || model.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int i = model.first_event; describe_event(i, &event); i = pfm_get_event_next(i))
            if (event.is_precise && has_precise_form(&model, &event, code))
                return true;
    }
    return false;
}

static void list_event(const pfm_pmu_info_t *model, const pfm_event_info_t *event,
                       struct pt_name_visitor *visitor)
{
    g_autofree char *name = model->type == PFM_PMU_TYPE_CORE
                                ? g_strdup(event->name)
                                : g_strconcat(model->name, "::", event->name, NULL);
    struct perf_event_attr attr;

    if (encode_name(name, &attr) != PFM_ERR_UMASK)
        visitor->visit(visitor, name, "native", event->desc);
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t mask;

        if (!describe_mask(event, i, &mask))
            continue;

        g_autofree char *masked = g_strconcat(name, ":", mask.name, NULL);
        g_autofree char *description = g_strconcat(event->desc, ": ", mask.desc, NULL);
        visitor->visit(visitor, masked, "native", description);
    }
}

static void list(const struct pt_machine *machine, struct pt_name_visitor *visitor)
{
    pfm_event_info_t event;

    need_library();
    for (pfm_pmu_info_t model = {0}; next_model(&model);)
        for (int i = model.first_event; model.is_present && describe_event(i, &event);
             i = pfm_get_event_next(i))
            list_event(&model, &event, visitor);
}

const struct pt_family pt_native_family = {encode, list};
