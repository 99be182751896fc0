#include "device/cpu/kernels/ragged/splits.h"

hr_status hr_splits_check(const hr_tensor *splits, int64_t *item_count) {
    if (splits->dtype != HR_INT32 && splits->dtype != HR_INT64)
        return hr_unsupported_dtype("row splits", splits->dtype);
    HR_TRY(hr_tensor_expect(splits, "row splits", splits->dtype, 1));
    HR_REQUIRE(splits->count > 0 && hr_index_at(splits, 0) == 0, "row splits must start with 0");
    int64_t last = 0;
    for (int64_t i = 1; i < splits->count; i++) {
        int64_t next = hr_index_at(splits, i);
        HR_REQUIRE(next >= last, "row splits must not fall, but %jd follows %jd", next, last);
        last = next;
    }
    *item_count = last;
    return HR_OK;
}
