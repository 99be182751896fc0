#include "device/cpu/kernels/families.h"

/* clang-format off */
#define FAMILIES(X) \
    /* one line for each table */
/* clang-format on */

#define DECLARE(table) extern const hr_op_def table[];
FAMILIES(DECLARE)

#define LIST(table) table,
const hr_op_def *const hr_cpu_op_families[] = {FAMILIES(LIST) NULL};
