#pragma once

#include "src/base/event.h"

/* Parses one line of /proc/PID/maps, without its newline. @mapping's path points into it. */
bool pt_maps_line_parse(const char *line, struct pt_mapping_event *mapping);
