/* The one way to compute: a client compiles functions for its device, into executables. */
#pragma once

#include "common/graph/graph.h"
#include "common/tensor/tensor.h"

typedef struct hr_client hr_client;
typedef struct hr_executable hr_executable;
typedef struct hr_fallback hr_fallback;
typedef struct hr_fs hr_fs;
typedef struct hr_transcript hr_transcript;
typedef struct hr_op_def hr_op_def;

/* What a run may use. It outlives the run, and several threads may share it. */
typedef struct {
    hr_memory *memory;
    hr_fs *fs;
    const atomic_bool *cancelled; /* loops stop once it is set; may be NULL */
} hr_run_context;

typedef struct {
    hr_memory *memory; /* for constants */
    /* Ops that the caller brings, such as datasets: tables that end in {0}, in a list that ends in
     * NULL. May be NULL. */
    const hr_op_def *const *host_ops;
    void *host; /* for those ops; it outlives the executable */
    int depth;  /* 0, unless one function is compiled while another is */

    hr_fallback
        *fallback; /* runs the ops that the device lacks; may be NULL, and outlives it too */
    hr_transcript *transcript; /* gets the steps of each function that is compiled; may be NULL */
} hr_compile_options;

typedef struct {
    const char *platform_name;
    bool (*supports_op)(const hr_client *client, const char *op);
    hr_status (*compile)(hr_client *client, const hr_function *function,
                         const hr_compile_options *options, hr_executable **out);
} hr_client_vtable;

/* The first member of each back end's client. */
struct hr_client {
    hr_object object;
    const hr_client_vtable *vtable;
};

typedef struct {
    hr_status (*execute)(const hr_executable *executable, const hr_run_context *context,
                         const hr_tensor *const *arguments, hr_tensor *results);
    hr_status (*execute_taking)(const hr_executable *executable, const hr_run_context *context,
                                hr_tensor *arguments, hr_tensor *results);
} hr_executable_vtable;

/* The first member of each back end's executable. It keeps its client and its graph alive. */
struct hr_executable {
    hr_object object;
    const hr_executable_vtable *vtable;
    hr_client *client;
    const hr_function *function;
    /* Results depend on the order of runs (a seeded random op, a variable that is written), so
     * a caller that promises an order must not run ahead or in parallel. */
    bool order_sensitive;
    bool stateful; /* a run does more than compute its results from its arguments */
};

/* `device` is "cpu". */
HR_MUST_USE hr_status hr_client_new(const char *device, hr_client **out);

static inline void hr_client_unref(hr_client *client) {
    hr_object_unref((hr_object *)client);
}
HR_DEFINE_AUTO(hr_client, hr_client_unref)

/* Each executable has its own state, such as the position in a seeded random stream. UNIMPLEMENTED
 * names every op that is missing, in the function and in all that its nodes refer to. */
HR_MUST_USE hr_status hr_client_compile(hr_client *client, const hr_function *function,
                                        const hr_compile_options *options, hr_executable **out);

static inline hr_executable *hr_executable_ref(hr_executable *executable) {
    return (hr_executable *)hr_object_ref(&executable->object);
}

static inline void hr_executable_unref(hr_executable *executable) {
    hr_object_unref((hr_object *)executable);
}
HR_DEFINE_AUTO(hr_executable, hr_executable_unref)

/* Runs on the calling thread; any number of threads may run one executable at once. The count and
 * the dtypes of the arguments are checked, and they are only borrowed.
 *
 * `results` has a tensor for each of the function's results. On entry each is "no tensor", or a
 * place, such as a row of a batch, where that result may be written if its dtype and element count
 * are the same. On success each is the result, wherever it is; on failure each is "no tensor". */
HR_MUST_USE hr_status hr_execute(const hr_executable *executable, const hr_run_context *context,
                                 const hr_tensor *const *arguments, size_t argument_count,
                                 hr_tensor *results);

/* hr_execute that takes the arguments, so that the run may overwrite or free them early. Each is
 * left as "no tensor", on failure too. */
HR_MUST_USE hr_status hr_execute_taking(const hr_executable *executable,
                                        const hr_run_context *context, hr_tensor *arguments,
                                        size_t argument_count, hr_tensor *results);
