# shellcheck shell=bash
debian python3 # The process driver needs only sh. Its tests start Python workers.
