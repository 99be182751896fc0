#include "headrace/headrace.h"

const char *hr_version(void) {
    return HR_VERSION;
}
