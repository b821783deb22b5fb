#include "src/jitcode/sampled_sites.h"

#include "src/base/clock.h"
#include "src/base/machine.h"
#include "src/profile/bounds.h"

/* Slices lengthen with the run, so that their number grows only with its logarithm. */
#define SHORTEST_SLICE (10 * PT_MILLISECOND)
#define SLICES_PER_AGE 32

/* Two clocks that are converted into one another may differ by so much. */
#define CLOCK_MARGIN PT_MILLISECOND

#define MAX_LISTED_SIZE (1 << 20)

/* In a live run with this many sites, those are forgotten that no sample has met for so long before
 * the runtime's latest news. It tells of its code in the order of time, give or take a little. */
#define MANY_SITES 16384
#define SITE_LIFETIME (60 * PT_SECOND)

#define NEVER_OWNED 0
#define DISOWNED UINT64_MAX
#define MIXED (UINT64_MAX - 1) /* the address changed hands between its samples */

/* The samples at one address over a stretch of time. */
struct sampled_site {
    struct sampled_site *earlier;
    uint64_t first;
    uint64_t last;
    uint64_t owner; /* a method's serial, or one of the three above */
    uint32_t location;
    uint32_t unnamed; /* the function that stands for the mapping */
    bool early;       /* it began before its owner was announced, so it may have run other code */
};

static void destroy_sites(void *latest)
{
    for (struct sampled_site *site = latest, *earlier; site; site = earlier) {
        earlier = site->earlier;
        g_free(site);
    }
}

void pt_sampled_sites_init(struct pt_sampled_sites *sites, struct pt_profile *profile,
                           struct pt_locations *locations, const struct pt_code_ranges *ranges,
                           bool live)
{
    *sites = (struct pt_sampled_sites){
        profile, locations, ranges, g_tree_new_full(pt_address_compare, NULL, NULL, destroy_sites),
        .live = live};
}

static void release_site(struct pt_sampled_sites *sites, const struct sampled_site *site)
{
    pt_profile_release_location(sites->profile, site->location);
    sites->count--;
}

static gboolean release_sites(void *address, void *latest, void *sites)
{
    for (const struct sampled_site *site = latest; site; site = site->earlier)
        release_site(sites, site);
    return false;
}

void pt_sampled_sites_deinit(struct pt_sampled_sites *sites)
{
    pt_profile_lock(sites->profile);
    g_tree_foreach(sites->by_address, release_sites, sites);
    pt_profile_unlock(sites->profile);
    g_tree_destroy(sites->by_address);
}

static uint64_t owner_of(const struct pt_method *method)
{
    return !method ? NEVER_OWNED : method->dead ? DISOWNED : method->serial;
}

static bool is_early(const struct pt_method *method, uint64_t time)
{
    return method && !method->dead && time + CLOCK_MARGIN < method->time;
}

static void list_piece(struct pt_sampled_sites *sites, const struct pt_method *method, bool early,
                       uint32_t image, uint64_t offset, uint64_t size)
{
    uint64_t address = method->code.start + offset;
    uint32_t location = pt_profile_add_location(sites->profile, image, address);
    g_autofree char *digits = g_malloc(2 * size + 1);

    pt_method_name(method, address, early, sites->profile, location);
    for (uint64_t i = 0; i < size; i++)
        g_snprintf(digits + 2 * i, 3, "%02x", method->code.bytes[offset + i]);
    pt_profile_add_code(
        sites->profile,
        &(struct pt_code){location, PT_ELF_MACHINE, method->code.start, digits, method->fetched});
}

/* Copies the instructions into the profile, in pieces that each have one line. */
static void list_code(struct pt_sampled_sites *sites, const struct pt_method *method, bool early,
                      uint32_t image)
{
    g_autoptr(GArray) boundaries = pt_method_boundaries(method);
    uint64_t offset = 0;

    for (guint i = 0; i < boundaries->len; i++) {
        uint64_t end = g_array_index(boundaries, uint64_t, i);

        for (uint64_t size; (size = MIN(end - offset, PT_MAX_CODE_PIECE)); offset += size)
            list_piece(sites, method, early, image, offset, size);
    }
}

static void warn(struct pt_sampled_sites *sites, const char *text, const char *remedy)
{
    pt_profile_intern_note(sites->profile, &(struct pt_note){PT_NOTE_WARNING, text, remedy});
}

static void unname_site(struct pt_sampled_sites *sites, const struct sampled_site *site)
{
    pt_profile_name_location(sites->profile, site->location,
                             &(struct pt_frame){.function = site->unnamed}, 1);
}

static void name_site(struct pt_sampled_sites *sites, struct sampled_site *site, uint64_t address,
                      struct pt_method *method)
{
    if (site->owner != owner_of(method))
        site->early = is_early(method, site->first);
    site->owner = owner_of(method);
    if (method && method->doubtful)
        warn(sites,
             "some generated code shares its address with other code, and nothing says when: its "
             "samples have no name",
             sites->live
                 ? NULL
                 : "have the runtime write a jitdump, and record with: perf record -k mono");
    if (method && method->dead && method->flags & PT_AGENT_CODE_UNSURE)
        pt_profile_intern_note(sites->profile,
                               &(struct pt_note){PT_NOTE_INFO,
                                                 "generated code replaced other code, and a perf "
                                                 "map does not say when: samples near "
                                                 "that moment have no name",
                                                 "have the runtime write a jitdump"});
    if (!method || method->dead || method->doubtful) {
        unname_site(sites, site);
        return;
    }
    pt_method_name(method, address, site->early, sites->profile, site->location);
    if (!method->listed[site->early] && method->code.bytes && method->code.size <= MAX_LISTED_SIZE)
        list_code(sites, method, site->early,
                  pt_profile_location(sites->profile, site->location)->image);
    method->listed[site->early] |= method->code.bytes != NULL;
}

static void advance_slice(struct pt_sampled_sites *sites, uint64_t time)
{
    sites->origin = sites->origin ?: time;

    uint64_t age = time - MIN(time, sites->origin);
    if (time > sites->slice_start + MAX(SHORTEST_SLICE, age / SLICES_PER_AGE))
        sites->slice_start = time;
}

static struct sampled_site *add_site(struct pt_sampled_sites *sites,
                                     const struct pt_mapping *mapping, uint64_t address,
                                     struct sampled_site *latest)
{
    struct sampled_site *site = latest ?: g_new0(struct sampled_site, 1);

    sites->count++;
    if (!latest)
        g_tree_insert(sites->by_address, (void *)address, site);
    else if (sites->sliced || latest->early)
        site->earlier = g_memdup2(latest, sizeof(*latest));
    else
        release_site(sites, latest);
    site->location = pt_profile_add_location(
        sites->profile, pt_locations_image(sites->locations, mapping->module), address);
    site->unnamed = pt_locations_mapping_function(sites->locations, mapping);
    return site;
}

/* An address's first owner may be announced at any time, such as when the runtime exits. */
static bool is_settled(const struct sampled_site *site, uint64_t horizon)
{
    return site->owner != NEVER_OWNED && site->last + SITE_LIFETIME < horizon;
}

/* The latest site of a method that is still there stays, and so does the method's code. */
static void forget_old_sites(struct pt_sampled_sites *sites, uint64_t time)
{
    g_autoptr(GPtrArray) emptied = g_ptr_array_new();
    uint64_t horizon = MIN(time, sites->latest_news);

    for (GTreeNode *node = g_tree_node_first(sites->by_address); node;
         node = g_tree_node_next(node)) {
        void *address = g_tree_node_key(node);
        const struct pt_method *method = pt_code_ranges_find(sites->ranges, (uint64_t)address);
        struct sampled_site *site = g_tree_node_value(node);

        if (is_settled(site, horizon) &&
            (!method || method->dead || site->owner != method->serial)) {
            release_sites(address, site, sites);
            g_ptr_array_add(emptied, address);
            continue;
        }
        while (site->earlier && !is_settled(site->earlier, horizon))
            site = site->earlier;
        release_sites(address, site->earlier, sites);
        g_clear_pointer(&site->earlier, destroy_sites);
    }
    for (guint i = 0; i < emptied->len; i++)
        g_tree_remove(sites->by_address, emptied->pdata[i]);
    sites->forgotten_at = time;
}

uint32_t pt_sampled_sites_locate(struct pt_sampled_sites *sites, const struct pt_mapping *mapping,
                                 uint64_t address, uint64_t time)
{
    if (sites->count > MANY_SITES && sites->live &&
        time > sites->forgotten_at + SITE_LIFETIME / 2) {
        pt_profile_lock(sites->profile);
        forget_old_sites(sites, time);
        pt_profile_unlock(sites->profile);
    }

    struct pt_method *method = pt_code_ranges_find(sites->ranges, address);
    struct sampled_site *site = g_tree_lookup(sites->by_address, (void *)address);

    if (sites->sliced)
        advance_slice(sites, time);
    if (!site || site->owner != owner_of(method) || site->first < sites->slice_start ||
        (site->early && !is_early(method, time))) {
        pt_profile_lock(sites->profile);
        site = add_site(sites, mapping, address, site);
        site->first = time;
        site->early = is_early(method, time);
        name_site(sites, site, address, method);
        pt_profile_unlock(sites->profile);
    }
    site->last = MAX(site->first, time);
    return site->location;
}

/* An address's first owner also gets the samples from before it was announced, as early ones. */
static void revise_address(struct pt_sampled_sites *sites, struct sampled_site *site,
                           uint64_t address, uint64_t time)
{
    struct pt_method *method = pt_code_ranges_find(sites->ranges, address);

    for (; site; site = site->earlier) {
        bool unchanged = site->owner == owner_of(method);
        bool open = unchanged || site->owner == NEVER_OWNED;

        if (!open && site->last < time)
            break;
        if (open || site->first >= time) {
            name_site(sites, site, address, method);
            continue;
        }
        warn(sites,
             "code was announced long after it had replaced other code: samples near that moment "
             "have no name",
             "have the runtime flush its file after each record");
        site->owner = MIXED;
        unname_site(sites, site);
    }
}

void pt_sampled_sites_revise(struct pt_sampled_sites *sites, uint64_t start, uint64_t size,
                             uint64_t time)
{
    for (GTreeNode *node = g_tree_lower_bound(sites->by_address, (void *)start);
         node && (uint64_t)g_tree_node_key(node) - start < size; node = g_tree_node_next(node)) {
        pt_profile_lock(sites->profile);
        revise_address(sites, g_tree_node_value(node), (uint64_t)g_tree_node_key(node), time);
        pt_profile_unlock(sites->profile);
    }
}
