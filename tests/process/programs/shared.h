#pragma once

#include "mark.h"

static INLINED void from_header(const char *label)
{
    MARK(label);
}
