#!/bin/bash
# Prints files as the items of a C array of bytes, with a zero at the end.
set -euo pipefail
od -An -v -tu1 "$@" | sed -E 's/[0-9]+/&,/g'
echo 0
