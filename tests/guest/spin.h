/* Work with a known split: heavy() does three times what light() does. */
#pragma once

#include <stdint.h>

void work(uint64_t turns);
