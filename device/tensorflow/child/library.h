/* The part of TensorFlow's C API that the child uses, looked up when the library is loaded. Some of
 * its headers are not valid C, and the build needs none of them. */
#pragma once

#include <stdint.h>

#include "common/base/cleanup.h"
#include "common/base/string.h"

typedef struct TF_Graph TF_Graph;
typedef struct TF_KernelBuilder TF_KernelBuilder;
typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;
typedef struct TF_OpKernelContext TF_OpKernelContext;
typedef struct TF_Status TF_Status;
typedef struct TF_Tensor TF_Tensor;
typedef struct TFE_CancellationManager TFE_CancellationManager;
typedef struct TFE_Context TFE_Context;
typedef struct TFE_ContextOptions TFE_ContextOptions;
typedef struct TFE_Op TFE_Op;
typedef struct TFE_TensorHandle TFE_TensorHandle;

typedef struct {
    const char *data;
    size_t length;
    void (*deallocator)(void *data, size_t length);
} TF_Buffer;

typedef struct {
    uint64_t opaque[3];
} TF_TString;

/* clang-format off */
#define HR_TF_FUNCTIONS(X) \
    X(TF_Status *, TF_NewStatus, void) \
    X(void, TF_DeleteStatus, TF_Status *) \
    X(int, TF_GetCode, const TF_Status *) \
    X(const char *, TF_Message, const TF_Status *) \
    X(void, TF_SetStatus, TF_Status *, int, const char *) \
    X(TF_Buffer *, TF_NewBuffer, void) \
    X(void, TF_DeleteBuffer, TF_Buffer *) \
    X(void *, TF_LoadLibrary, const char *, TF_Status *) \
    X(TF_Graph *, TF_NewGraph, void) \
    X(void, TF_DeleteGraph, TF_Graph *) \
    X(void, TF_GraphGetOpDef, TF_Graph *, const char *, TF_Buffer *, TF_Status *) \
    X(TF_Buffer *, TF_GetRegisteredKernelsForOp, const char *, TF_Status *) \
    X(TF_Tensor *, TF_AllocateTensor, int, const int64_t *, int, size_t) \
    X(TF_Tensor *, TF_NewTensor, int, const int64_t *, int, void *, size_t, \
      void (*)(void *, size_t, void *), void *) \
    X(void, TF_DeleteTensor, TF_Tensor *) \
    X(int, TF_NumDims, const TF_Tensor *) \
    X(int64_t, TF_Dim, const TF_Tensor *, int) \
    X(int64_t, TF_TensorElementCount, const TF_Tensor *) \
    X(void *, TF_TensorData, const TF_Tensor *) \
    X(void, TF_StringInit, TF_TString *) \
    X(void, TF_StringCopy, TF_TString *, const char *, size_t) \
    X(void, TF_StringDealloc, TF_TString *) \
    X(const char *, TF_StringGetDataPointer, const TF_TString *) \
    X(size_t, TF_StringGetSize, const TF_TString *) \
    X(TF_OpDefinitionBuilder *, TF_NewOpDefinitionBuilder, const char *) \
    X(void, TF_OpDefinitionBuilderAddAttr, TF_OpDefinitionBuilder *, const char *) \
    X(void, TF_OpDefinitionBuilderAddInput, TF_OpDefinitionBuilder *, const char *) \
    X(void, TF_OpDefinitionBuilderAddOutput, TF_OpDefinitionBuilder *, const char *) \
    X(void, TF_OpDefinitionBuilderSetIsStateful, TF_OpDefinitionBuilder *, bool) \
    X(void, TF_OpDefinitionBuilderSetShapeInferenceFunction, TF_OpDefinitionBuilder *, \
      void (*)(void *, TF_Status *)) \
    X(void, TF_ShapeInferenceContextSetUnknownShape, void *, TF_Status *) \
    X(void, TF_RegisterOpDefinition, TF_OpDefinitionBuilder *, TF_Status *) \
    X(TF_KernelBuilder *, TF_NewKernelBuilder, const char *, const char *, void *(*)(void *), \
      void (*)(void *, TF_OpKernelContext *), void (*)(void *)) \
    X(void, TF_RegisterKernelBuilder, const char *, TF_KernelBuilder *, TF_Status *) \
    X(void, TF_GetInput, TF_OpKernelContext *, int, TF_Tensor **, TF_Status *) \
    X(int, TF_NumOutputs, TF_OpKernelContext *) \
    X(int, TF_ExpectedOutputDataType, TF_OpKernelContext *, int) \
    X(void, TF_SetOutput, TF_OpKernelContext *, int, const TF_Tensor *, TF_Status *) \
    X(void, TF_OpKernelContext_Failure, TF_OpKernelContext *, TF_Status *) \
    X(TFE_ContextOptions *, TFE_NewContextOptions, void) \
    X(void, TFE_ContextOptionsSetConfig, TFE_ContextOptions *, const void *, size_t, TF_Status *) \
    X(void, TFE_DeleteContextOptions, TFE_ContextOptions *) \
    X(TFE_Context *, TFE_NewContext, const TFE_ContextOptions *, TF_Status *) \
    X(void, TFE_DeleteContext, TFE_Context *) \
    X(unsigned char, TFE_ContextHasFunction, TFE_Context *, const char *) \
    X(void, TFE_ContextAddFunctionDef, TFE_Context *, const char *, size_t, TF_Status *) \
    X(TFE_CancellationManager *, TFE_NewCancellationManager, void) \
    X(void, TFE_CancellationManagerStartCancel, TFE_CancellationManager *) \
    X(void, TFE_DeleteCancellationManager, TFE_CancellationManager *) \
    X(TFE_Op *, TFE_NewOp, TFE_Context *, const char *, TF_Status *) \
    X(void, TFE_DeleteOp, TFE_Op *) \
    X(void, TFE_OpSetAttrType, TFE_Op *, const char *, int) \
    X(void, TFE_OpSetAttrValueProto, const TFE_Op *, const char *, const void *, size_t, \
      TF_Status *) \
    X(void, TFE_OpSetCancellationManager, TFE_Op *, TFE_CancellationManager *, TF_Status *) \
    X(void, TFE_OpAddInput, TFE_Op *, TFE_TensorHandle *, TF_Status *) \
    X(void, TFE_Execute, TFE_Op *, TFE_TensorHandle **, int *, TF_Status *) \
    X(TFE_TensorHandle *, TFE_NewTensorHandle, const TF_Tensor *, TF_Status *) \
    X(TFE_TensorHandle *, TFE_TensorHandleCopySharingTensor, TFE_TensorHandle *, TF_Status *) \
    X(void, TFE_DeleteTensorHandle, TFE_TensorHandle *) \
    X(int, TFE_TensorHandleDataType, TFE_TensorHandle *) \
    X(int, TFE_TensorHandleNumDims, TFE_TensorHandle *, TF_Status *) \
    X(TF_Tensor *, TFE_TensorHandleResolve, TFE_TensorHandle *, TF_Status *)
/* clang-format on */

typedef struct {
#define HR_TF_DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
    HR_TF_FUNCTIONS(HR_TF_DECLARE)
#undef HR_TF_DECLARE
} hr_tf_api;

/* Filled by hr_tf_load, before any other thread starts. */
extern hr_tf_api tf;

HR_MUST_USE hr_status hr_tf_load(const char *path);
HR_MUST_USE hr_status hr_tf_load_ops(const char *path);

/* The calling thread's status for TensorFlow to write, set to OK. */
TF_Status *hr_tf_status(void);

/* What TensorFlow has written there. */
HR_MUST_USE hr_status hr_tf_outcome(void);

/* Calls a function whose last parameter is a status, and gives that as ours. To keep what the
 * function returns, put an assignment in front: HR_TF_CALL(op = tf.TFE_NewOp, context, name). */
#define HR_TF_CALL(function, ...) (function(__VA_ARGS__, hr_tf_status()), hr_tf_outcome())

HR_DEFINE_AUTO(TF_Buffer, tf.TF_DeleteBuffer)
HR_DEFINE_AUTO(TF_Graph, tf.TF_DeleteGraph)
HR_DEFINE_AUTO(TF_Tensor, tf.TF_DeleteTensor)
HR_DEFINE_AUTO(TFE_ContextOptions, tf.TFE_DeleteContextOptions)
HR_DEFINE_AUTO(TFE_Op, tf.TFE_DeleteOp)
HR_DEFINE_AUTO(TFE_TensorHandle, tf.TFE_DeleteTensorHandle)
