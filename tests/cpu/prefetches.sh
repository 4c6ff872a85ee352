#!/bin/sh
# Passes if the compiler kept the prefetches in every formula's loop. Takes objdump and the objects.
objdump=$1
shift
"$objdump" --disassemble --demangle "$@" | awk '
  />:$/ { name = /^[0-9a-f]+ <void [a-z:]*::(sum|formula)_lines</ && !/\[clone|\.cold/ ? NR $0 : "" }
  name != "" { found[name] += /\t(prefetch|prfm)/ }
  END {
    for (name in found) { ++loops; if (!found[name]) { print "no prefetch in " name; ++missing } }
    exit loops == 0 || missing > 0
  }'
