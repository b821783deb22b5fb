#pragma once

#include <linux/types.h>

struct testimony {
    __u64 pc;
    __u64 serial; /* of the overflow */
};
