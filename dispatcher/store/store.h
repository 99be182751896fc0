/* The state's rows in a SQLite database. One thread at a time may use a store. */
#pragma once

#include "dispatcher/state/rows.h"

#define HR_STORE_FILE "dispatcher.db"

/* The database's user_version. */
#define HR_STORE_VERSION 1

typedef struct hr_store hr_store;

/* Locks an existing folder, and restores a new state from the database there, which it makes if
 * there is none. Refuses, and leaves as it is, a database that is in use or newer
 * (FAILED_PRECONDITION), or damaged (DATA_LOSS). */
HR_MUST_USE hr_status hr_store_open(const char *folder, hr_state *state, hr_store **out);

/* Blocks until the changes are durable. After a failure, all or none of them are, and the store
 * can only be freed. */
HR_MUST_USE hr_status hr_store_write(hr_store *store, const hr_changes *changes);

/* Accepts NULL. */
void hr_store_free(hr_store *store);
HR_DEFINE_AUTO(hr_store, hr_store_free)
