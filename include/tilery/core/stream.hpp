// A CUDA stream handle that needs no CUDA header.
#pragma once

struct CUstream_st;

namespace tilery {

/// The same type as cudaStream_t and CUstream. Null is the default stream.
using Stream = CUstream_st*;

}  // namespace tilery
