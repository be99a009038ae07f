/* A snapshot on stdout, for people and for Prometheus. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

void show_table(const json_t *snapshot, bool with_users);
void show_metrics(const json_t *snapshot);
