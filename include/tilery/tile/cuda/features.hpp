// Which of a GPU's features the tile language may use: all that the compiler's target has, unless
// TILERY_GPU_FEATURES is defined as 80, which leaves a newer GPU only those of sm_80.
#pragma once

#if defined(TILERY_GPU_FEATURES) && TILERY_GPU_FEATURES != 80
#error "TILERY_GPU_FEATURES must be 80, or not defined"
#endif

// TILERY_DETAIL_SM is the compute capability to write code for, 90 for 9.0. Host code sees the
// limit, or a number above every GPU's.
#if defined(TILERY_GPU_FEATURES) && (!defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800)
#define TILERY_DETAIL_SM TILERY_GPU_FEATURES
#elif defined(__CUDA_ARCH__)
#define TILERY_DETAIL_SM (__CUDA_ARCH__ / 10)
#else
#define TILERY_DETAIL_SM 9999
#endif

// Whether there are the instructions of sm_90a, which no later GPU has. A test that emulates them
// on the host defines TILERY_DETAIL_EMULATES_SM90A, and declares their wrappers itself.
#if (defined(__CUDA_ARCH_FEAT_SM90_ALL) && !defined(TILERY_GPU_FEATURES)) || \
    defined(TILERY_DETAIL_EMULATES_SM90A)
#define TILERY_DETAIL_SM90A 1
#else
#define TILERY_DETAIL_SM90A 0
#endif
