/* Asks jq about a recording's JSON report. */
#pragma once

#include "tests/support/folded.h"

/* Each shared line as "false: stats.hits+0 w1/1, stats.misses+8 w1/1", which counts a field's
 * writers and all its threads. */
#define SHARED_LINES                                                                               \
    "[.cache_lines[] | .sharing + \": \" + ([.fields[] | \"\\(.name)+\\(.offset) \" + "            \
    "(if .written then \"w\" else \"r\" end) + \"\\(.writers | length)/\\(.tids | length)\"] | "   \
    "join(\", \"))] | join(\"; \")"

static inline const char *query(const char *recording, const char *filter)
{
    prof_top_output(ARGV("report", recording, "-o", "report.json"));

    struct child *jq = child_run(ARGV(needed_program("jq"), "-j", filter, "report.json"), NULL);
    REQUIRE_THAT(jq->status == 0, "%s", child_stderr(jq));
    return child_stdout(jq);
}
