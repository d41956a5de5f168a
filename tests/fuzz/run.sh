#!/bin/bash
# run.sh FUZZER FOLDER: fuzzes for $FUZZ_SECONDS. FOLDER keeps the corpus from run to run, the log and any finding.
set -euo pipefail
mkdir -p "$2/corpus"
# Freed memory that the sanitizer holds back counts against the cap.
export ASAN_OPTIONS=quarantine_size_mb=64
status=0
{ time "$1" -max_total_time="${FUZZ_SECONDS:-600}" -max_len=16384 -len_control=10 -rss_limit_mb=1024 \
    -malloc_limit_mb=256 -print_final_stats=1 -artifact_prefix="$2/" "$2/corpus"; } 2>"$2/log" || status=$?
if [ "$status" = 0 ]; then grep -E 'DONE|^stat::(number|peak)|^(user|sys)' "$2/log"; else tail -n 60 "$2/log"; fi
exit "$status"
