/* What a worker and its TensorFlow child say to each other. Both come from one build.
 *
 * The child only runs ops, one for each request. Its state belongs to sessions, one for each job,
 * and a session has a channel for each request that is under way. */
#pragma once

#include <stdint.h>

#define HR_TF_CHILD_NAME "headrace-tensorflow"

/* The child's arguments come in pairs: one of these, and a path. The library is the first. */
#define HR_TF_LIBRARY_FLAG "--library"
#define HR_TF_OP_LIBRARY_FLAG "--op-library"
#define HR_TF_ROOT_FLAG "--root"

/* The child's end of the control socket. It exits once the other end is closed. */
#define HR_TF_CONTROL_FD 3

/* A packet on that socket is a session's number. With the two descriptors of a channel, it adds
 * that channel to the session. Without them, it cancels and frees the session. */
typedef uint64_t hr_tf_session_id;

/* A request is a verb, the host that it attends or 0, a list of handles to release, and then: */
typedef enum {
    HR_TF_BEGIN,    /* nothing; it is a session's first */
    HR_TF_DESCRIBE, /* an op's name. Gives its OpDef, which is empty if it cannot run */
    HR_TF_DEFINE,   /* a name, and the FunctionDef */
    HR_TF_RUN,      /* an op's name, its attributes, its inputs, a count. Gives that many outputs */
    HR_TF_RELEASE,  /* a handle */
} hr_tf_verb;

/* What comes back begins with one of these. The worker answers a host call with the first two. */
typedef enum {
    HR_TF_DONE,      /* what the verb gives, or a list of values */
    HR_TF_FAILED,    /* a code and a message */
    HR_TF_HOST_CALL, /* a subject and an action; the request is still under way */
} hr_tf_reply;

/* A value begins with one of these. */
typedef enum {
    HR_TF_PLAIN,   /* a dtype, a list of dimensions, then the data, or each string */
    HR_TF_ENCODED, /* a TensorProto of variants */
    HR_TF_HANDLE,  /* the number of something that stays in the child; from there, its dtype too */
    HR_TF_DATASET, /* from the child: a handle's number, and a cardinality */
    HR_TF_NOTHING, /* to the child: a resource that does not exist */
} hr_tf_value_kind;

/* The op through which TensorFlow calls the worker. It takes a subject, an action and an address,
 * all int64, and goes over the channel of a request that attends the host at that address. */
#define HR_TF_HOST_CALL_OP "HeadraceHostCall"

typedef struct {
    int64_t session, host;
    int64_t patient; /* if no request attends the host, wait for one rather than fail */
} hr_tf_address;
