/* The numbers that perf adds to the kernel's, from its perf.data-file-format.txt. */
#pragma once

enum pt_perf_record {
    PT_PERF_DEFERRED_CHAIN = 22, /* the kernel's, but newer than the headers that we ask for */
    PT_PERF_FIRST_OWN_RECORD = 64,
    PT_PERF_ATTR = 64,
    PT_PERF_TRACING_DATA = 66,
    PT_PERF_BUILD_ID = 67,
    PT_PERF_FINISHED_ROUND = 68,
    PT_PERF_ID_INDEX = 69,
    PT_PERF_AUXTRACE_INFO = 70,
    PT_PERF_AUXTRACE = 71,
    PT_PERF_STAT_CONFIG = 75,
    PT_PERF_EVENT_UPDATE = 78,
    PT_PERF_FEATURE = 80,
    PT_PERF_COMPRESSED = 81,
    PT_PERF_COMPRESSED2 = 83,
    PT_PERF_LAST_KNOWN_RECORD = 84,
    PT_PERF_RECORD_LIMIT = 128, /* far past any in use, so a sign of damage */
};

enum pt_perf_feature {
    PT_PERF_FEATURE_BUILD_IDS = 2,
    PT_PERF_FEATURE_HOST = 3,
    PT_PERF_FEATURE_KERNEL = 4,
    PT_PERF_FEATURE_ARCHITECTURE = 6,
    PT_PERF_FEATURE_CPU_COUNT = 7,
    PT_PERF_FEATURE_CPU = 8,
    PT_PERF_FEATURE_COMMAND = 11,
    PT_PERF_FEATURE_EVENT_NAMES = 12,
    PT_PERF_FEATURE_DIRECTORY = 24,
};
