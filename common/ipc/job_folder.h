/* A folder for each job. A scheduler kills a daemon together with the job, or the Slurm step, that
 * started it, and a daemon cannot raise the hard rlimits that it inherits. So a process under a
 * scheduler or under such limits shares a daemon only with its like, or uses one that was started
 * outside any job.
 *
 * Jobs take the folders FIRST+1, FIRST+2... beside the user's first one, lowest first. A folder is
 * free again once its job's processes have gone. The next job takes it over with the logs in it, so
 * there are never more folders than there have been jobs at once.
 *
 * Each `path` may be that of any of these folders. */
#pragma once

#include "common/base/error.h"

/* Changes `path` to the folder that this process should stage in, and keeps other jobs out of it
 * until the process ends. */
int job_folder_claim(char path[PATH_MAX], int64_t timeout_ms, struct error *error);
/* The same if its job has one already; otherwise `path` stays. Makes nothing. */
void job_folder_find(char path[PATH_MAX]);
/* Makes known that this process, or a child, is the daemon there, and ends with its job. */
int job_folder_serve(const char *path, struct error *error);

bool job_is_step(void);
/* Whether a living process of this job or step has claimed a folder. */
bool job_has_claim(const char *path);

/* Visits the first folder, and those of jobs that exist. */
void job_folder_each(const char *path, void (*visit)(void *context, const char *path),
                     void *context);
/* Starts a daemon in each that has logs and none, and frees the spare segments that killed daemons
 * have left in the others. Tries them all, and fails if any does. */
int job_folder_revive(const char *path, int64_t timeout_ms, struct error *error);
