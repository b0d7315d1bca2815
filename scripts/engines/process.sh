# shellcheck shell=bash
# The process driver needs only sh.
