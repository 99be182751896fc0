#define LOOPS hr_image_loops_plain
#include "device/cpu/kernels/image/loops/table.h"
