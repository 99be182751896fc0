#include "worker/datasets/stage.h"

typedef struct {
    hr_dataset base;
    hr_closure predicate;
} take_while_dataset;

static hr_status open(hr_iterator *base) {
    base->scope.on_demand = true;
    return hr_stage_open(base);
}

static hr_status next(hr_iterator *base, size_t max, hr_chunk *out) {
    hr_stage *stage = (hr_stage *)base;
    const hr_closure *predicate = &((take_while_dataset *)base->dataset)->predicate;
    while (stage->input.iterator) {
        hr_element *element;
        HR_TRY(hr_stage_read(stage, max, &element));
        if (!element)
            break;
        bool holds = false;
        hr_status status =
            hr_closure_test(predicate, base->pipeline, element->tensors, out->arity, &holds);
        if (!holds) {
            hr_element_clear(element, out->arity);
            if (!status)
                hr_stage_close(base);
            return status;
        }
        hr_chunk_push(out, element);
        if (--max == 0 || !hr_stage_has_input(stage))
            break;
    }
    return HR_OK;
}

static void release(hr_dataset *base) {
    hr_closure_clear(&((take_while_dataset *)base)->predicate);
}

static const hr_dataset_vtable vtable = {
    .dataset_size = sizeof(take_while_dataset),
    .iterator_size = sizeof(hr_stage),
    .open = open,
    .next = next,
    .close = hr_stage_close,
    .release = release,
};

static hr_status make_take_while(hr_op_call *call) {
    take_while_dataset *dataset;
    HR_TRY(hr_op_new_dataset(call, &vtable, 1, &dataset));
    dataset->base.cardinality = HR_UNKNOWN_CARDINALITY;
    return hr_closure_bind(&dataset->predicate, call, 0, 1, call->input_count - 1);
}

const hr_op_def hr_take_while_dataset_ops[] = {
    HR_DATASET_OP("TakeWhileDataset", 1, make_take_while, "predicate"),
    HR_DATASET_OP("ExperimentalTakeWhileDataset", 1, make_take_while, "predicate"),
    {0},
};
