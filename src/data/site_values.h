/* Works out an access site's terms from what one sample knows. */
#pragma once

#include "src/data/access_sites.h"
#include "src/unwind/cursor.h"

#define PT_LOST_POINTER (UINT64_C(1) << 62) /* no memory lies near it */

struct pt_term_value {
    uint64_t number;
    bool known;
    /* The term as a sum: that of the parts that are known, and what else is among them. */
    uint64_t known_parts;
    bool has_unknown_part;
    bool has_thread_pointer;
};

struct pt_site_evidence {
    uint64_t bias;                  /* of the site's module */
    const struct pt_cursor *cursor; /* registers and stack; or NULL */
    bool has_run;                   /* they are from after the instruction */
    uint64_t address;               /* of the access, as the CPU reported it; or 0 */
    pt_term_id lost_pointer;        /* is taken to be PT_LOST_POINTER; or 0 */
};

/* Fills @values with a struct pt_term_value for each term. False if the registers contradict the
 * instructions, which then cannot have run just so. */
bool pt_site_evaluate(const struct pt_access_site *site, const struct pt_site_evidence *evidence,
                      GArray *values);

/* Whether the registers also fit a thread that came by a jump, and did not run the site. */
bool pt_site_has_other_way(const struct pt_access_site *site,
                           const struct pt_site_evidence *evidence, GArray *scratch);

/* The one word of an unknown address that was loaded from a known place; or 0. */
pt_term_id pt_site_lost_pointer(const struct pt_access_site *site, const GArray *values);

/* The term that @address was formed from by adding to it: its largest known part. *@indexed
 * tells whether more than constants were added. */
pt_term_id pt_site_pointer(const struct pt_access_site *site, const GArray *values,
                           pt_term_id address, bool *indexed);
